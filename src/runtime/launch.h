// Everything that a supervisor needs to run one pod, or one `berth exec` command.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/process.h"
#include "manifest/core/pod.h"
#include "runtime/resource_cgroup.h"

namespace berth::runtime {

// Set in every process of a pod, so that they can be found if their supervisor is killed.
inline constexpr const char* kPodUidVariable = "BERTH_POD_UID";

struct Program {
  manifest::Container::Role role = manifest::Container::Role::kMain;
  Strings argv;
  Strings env;  // NAME=VALUE
  std::string folder;
  Strings cleanup;  // A command to run afterwards, in case the program was killed before it could clean up.
  std::string checkpoint_folder;  // Made before the start, with the user's rights; or "".
};

struct Launch {
  enum class Streams : std::uint8_t { kLog, kInherited, kTerminal };

  std::string id;
  std::vector<Program> programs;  // In the order in which they start.
  User user;
  mode_t umask = 022;
  std::vector<int> cpus;              // CPUs to pin to; empty for all.
  std::vector<dev_t> hidden_devices;  // Devices that the pod must not open.
  std::string cgroup;                 // The id of the pod's ResourceCgroup, or "". A launch of this id makes it.
  ResourceBounds bounds;
  std::string mps_pipes;           // The MPS daemon's pipe directory, if the pod uses MPS.
  std::int64_t max_processes = 0;  // The pod is killed if it has more processes. Zero for no limit.
  bool lingers = false;            // Whether to enable systemd lingering for the user; see Linger().
  manifest::RestartPolicy restart = manifest::RestartPolicy::kNever;
  Seconds grace{};
  Seconds deadline{};  // Zero for none.
  Streams streams = Streams::kLog;
  // With kLog, a descriptor for standard input, or -1. It is passed beside the encoded launch, and not owned.
  int input = -1;
  bool is_input_a_terminal = false;  // The output then goes there too, and not to the log.
};

// Formats the variables as NAME=VALUE, for Program::env.
Strings Assignments(const StringMap& variables);

std::string EncodeLaunch(const Launch& launch);
Result<Launch> DecodeLaunch(std::string_view text);

}  // namespace berth::runtime
