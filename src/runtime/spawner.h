// Starts supervisors by forking a small helper process, which is this program started under kHelperName. Loading the
// program anew for each would take half of a short job's time, and forking the server would copy NVML and the store.
#pragma once

#include <optional>
#include <vector>

#include "base/channel.h"
#include "runtime/launch.h"

namespace berth::runtime {

// The helper's process name. It does not contain "berth", so that `pkill berth` ends the server but not the jobs.
inline constexpr const char* kHelperName = "job-supervisor";

struct Spawned {
  pid_t pid = 0;
  Fd handle;  // A pidfd.
};

class Spawner {
 public:
  // `output` is the log's descriptor, or the three standard streams if the launch has no log. After a failure, the
  // supervisor may still have started, which its journal shows, and the next call starts a new helper.
  Result<Spawned> Spawn(const Launch& launch, int journal, const std::vector<int>& output);

 private:
  pid_t helper_ = 0;
  std::optional<Channel> channel_;
};

// The helper's main function: forks supervisors for the Spawner that started it, until that disconnects.
int HelperMain();

// Opens a pidfd for the process. On failure, returns an invalid Fd and sets errno.
Fd OpenProcess(pid_t pid);

}  // namespace berth::runtime
