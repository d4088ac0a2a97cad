#include "devices/nvidia/mps_clients.h"

#include <algorithm>

namespace berth::devices {
namespace {

// The pids in the daemon's reply to `command`; none if the reply is an error message.
std::vector<pid_t> AskForPids(const AskMps& ask, const std::string& command) {
  std::vector<pid_t> pids;
  for (const std::string& line : Split(ask(command).value_or(""), '\n')) {
    if (const auto pid = ParseInt(Trim(line))) pids.push_back(static_cast<pid_t>(*pid));
  }
  return pids;
}

}  // namespace

Invocation MpsCommand(const std::string& pipes, const std::string& command) {
  return {.command = {kMpsControl},
          .environment = {"CUDA_MPS_PIPE_DIRECTORY=" + pipes},
          .timeout = Seconds(10),
          .input = command + "\n"};
}

void TerminateMpsClients(const AskMps& ask, const std::function<bool(pid_t)>& is_chosen) {
  for (const pid_t server : AskForPids(ask, "get_server_list")) {
    for (const pid_t client : AskForPids(ask, fmt::format("get_client_list {}", server))) {
      // A failure is ignored: the only fallback is the signal that the client gets next.
      if (is_chosen(client)) static_cast<void>(ask(fmt::format("terminate_client {} {}", server, client)));
    }
  }
}

bool HasFaultedMpsServer(const AskMps& ask) {
  return std::ranges::any_of(AskForPids(ask, "get_server_list"), [&](pid_t server) {
    return Contains(Words(ask(fmt::format("get_server_status {}", server)).value_or("")), "FAULT");
  });
}

}  // namespace berth::devices
