// Starts one container's process, with the pod's user, CPUs and GPUs.
#pragma once

#include <array>

#include "runtime/launch.h"
#include "runtime/pod_cgroups.h"

namespace berth::runtime {

// What `run` and `exec` exit with when berth itself fails.
inline constexpr int kBerthFailed = 125;

// Starts the program as the leader of a new session, with `streams` as its standard input, output and error. If setup
// or exec fails, the child prints why to stderr and exits with 127 or 126, as a shell would, or with kBerthFailed.
// `cgroups` may be null.
Result<pid_t> StartChild(const Launch& launch, Program program, const PodCgroups* cgroups, std::array<int, 3> streams);

}  // namespace berth::runtime
