// The supervisor is the process that stays with one pod. It starts the containers, keeps their output, restarts them
// as the pod asks, and ends only when every descendant has. It does not depend on the server, so jobs outlive that.
//
// It is this same program, started under kSupervisorName, with the descriptors below.
#pragma once

#include <csignal>

namespace berth {

// Not "berth...", so that `pkill berth` ends the server and spares the jobs.
inline constexpr const char* kSupervisorName = "job-supervisor";

inline constexpr int kLaunchFd = 3;
inline constexpr int kJournalFd = 4;  // This and the next only with Launch::Streams::kLog.
inline constexpr int kLogFd = 5;

inline constexpr int kStopSignal = SIGTERM;  // Passed on to every process; the rest are killed after the grace period.
inline constexpr int kKillSignal = SIGUSR1;

// Returns the pod's exit code.
int SupervisorMain();

}  // namespace berth
