// Starting one program of a launch, with its user, CPUs and cards.
#pragma once

#include <array>

#include "runtime/device_cgroup.h"
#include "runtime/launch.h"

namespace berth::runtime {

// What `run` and `exec` exit with when berth itself fails.
inline constexpr int kBerthFailed = 125;

// Starts the program as the leader of a new session, with `streams` as its standard input, output and error. A child
// that cannot become the program says why on its standard error, and exits as a shell would: 127, 126, or kBerthFailed.
// `fence` may be null.
Result<pid_t> StartChild(const Launch& launch, Program program, const DeviceCgroup* fence, std::array<int, 3> streams);

}  // namespace berth::runtime
