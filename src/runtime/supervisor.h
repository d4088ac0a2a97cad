// The supervisor is the process that stays with one pod. It starts the containers, keeps their output, restarts them
// as the pod asks, and ends only when every descendant has. It does not depend on the server, so jobs outlive that.
#pragma once

#include <csignal>

#include "runtime/launch.h"

namespace berth::runtime {

// SIGINT, SIGTERM and this one stop the pod, each in its StopManner.
inline constexpr int kKillSignal = SIGUSR1;

// Makes the calling process the supervisor, and returns the pod's exit code. `log` counts only with Streams::kLog.
int RunSupervisor(Launch launch, int journal, int log);

}  // namespace berth::runtime
