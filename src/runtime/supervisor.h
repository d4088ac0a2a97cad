// The supervisor is the process that stays with one pod. It starts the containers, keeps their output, restarts them
// as the pod asks, and ends only when every descendant has. It does not depend on the server, so jobs outlive that.
#pragma once

#include <csignal>

#include "runtime/launch.h"

namespace berth::runtime {

// The signal that tells a supervisor to kill its pod at once. SIGINT and SIGTERM stop it gracefully; see StopManner.
inline constexpr int kKillSignal = SIGUSR1;

// The signal that replaces Launch::deadline. Its value is the new one, in seconds from the pod's start.
inline int DeadlineSignal() { return SIGRTMIN; }

// Makes the calling process the supervisor, and returns the pod's exit code. `log` is used only with Streams::kLog.
int RunSupervisor(Launch launch, int journal, int log);

}  // namespace berth::runtime
