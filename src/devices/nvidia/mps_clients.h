// A client of MPS that dies with work on the card can hang or corrupt the other clients. NVIDIA's remedy is to have the
// server end its GPU work first.
#pragma once

#include <sys/types.h>

#include <functional>
#include <string>

#include "base/process.h"

namespace berth::devices {

inline constexpr const char* kMpsControl = "nvidia-cuda-mps-control";

// Sends a command to one MPS control daemon, and returns its reply.
using AskMps = std::function<Result<std::string>(const std::string& command)>;

// The invocation that sends a command to the MPS daemon whose pipe directory is `pipes`.
Invocation MpsCommand(const std::string& pipes, const std::string& command);

// Returns once the chosen clients have no GPU work. Their processes go on, and CUDA fails for them.
void TerminateMpsClients(const AskMps& ask, const std::function<bool(pid_t)>& is_chosen);

// Whether a server is recovering from a client's fault. It takes no client until its old ones have gone.
bool HasFaultedMpsServer(const AskMps& ask);

}  // namespace berth::devices
