// Everything that a supervisor needs to run one pod, or one `berth exec` command.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/process.h"
#include "manifest/core/pod.h"

namespace berth::runtime {

// Set for every process of a pod, so that they can be found should their supervisor be killed.
inline constexpr const char* kPodUidVariable = "BERTH_POD_UID";

struct Program {
  manifest::Container::Role role = manifest::Container::Role::kMain;
  Strings argv;
  Strings env;  // NAME=VALUE
  std::string folder;
  Strings cleanup;  // Run after it, in case it was killed before it could tidy up.
};

struct Launch {
  enum class Streams : std::uint8_t { kLog, kInherited, kTerminal };

  std::string id;
  std::vector<Program> programs;  // In the order in which they start.
  User user;
  mode_t umask = 022;
  std::vector<int> cpus;              // Empty for all.
  std::vector<dev_t> hidden_devices;  // Those that it must not open.
  std::string mps_pipes;              // If it is a client of MPS: the folder of its daemon.
  std::int64_t max_processes = 0;     // It is killed if it has more. Zero for no limit.
  bool lingers = false;               // See Linger().
  manifest::RestartPolicy restart = manifest::RestartPolicy::kNever;
  Seconds grace{};
  Seconds deadline{};  // Zero for none.
  Streams streams = Streams::kLog;
};

// As Program::env has them.
Strings Assignments(const StringMap& variables);

std::string EncodeLaunch(const Launch& launch);
Result<Launch> DecodeLaunch(std::string_view text);

}  // namespace berth::runtime
