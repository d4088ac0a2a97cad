// Starts supervisors by forking a small helper process, which is this program started under kHelperName. Loading the
// program anew for each would take half of a short job's time, and forking the server would copy NVML and the store.
#pragma once

#include <optional>
#include <vector>

#include "base/channel.h"
#include "runtime/launch.h"

namespace berth::runtime {

// Not "berth...", so that `pkill berth` ends the server and spares the jobs.
inline constexpr const char* kHelperName = "job-supervisor";

struct Spawned {
  pid_t pid = 0;
  Fd handle;  // A pidfd.
};

class Spawner {
 public:
  // `output` is the log, or the three standard streams if the launch has none. After a failure, the supervisor may
  // have started all the same; its journal tells. The next call starts a new helper.
  Result<Spawned> Spawn(const Launch& launch, int journal, const std::vector<int>& output);

 private:
  pid_t helper_ = 0;
  std::optional<Channel> channel_;
};

// Serves the Spawner that started this process, and returns when that has gone.
int HelperMain();

// A pidfd, or nothing with errno set.
Fd OpenProcess(pid_t pid);

}  // namespace berth::runtime
