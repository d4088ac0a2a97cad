// Reads whether a notebook is in use from its server's HTTP API.
#pragma once

#include "document/value.h"
#include "model/activity.h"

namespace berth::monitoring {

struct ServerAnswer {
  int status = 0;
  std::string body;
};

// The URL paths to poll; none for an unsupported server. Use `with_terminals` only where berth cannot inspect the
// terminals itself: Jupyter's report misses a silent command, and counts tmux's clock as activity.
Strings ActivityPathsOf(const Value& notebook, bool with_terminals = false);
// Takes one response per path of ActivityPathsOf(). Returns nothing if any is an error or malformed.
std::optional<Activity> ReadActivity(const std::vector<ServerAnswer>& answers);
// Whether the server may have terminals that it does not tell of: it is code-server, and somebody has opened it.
bool MayHideTerminals(const std::vector<ServerAnswer>& answers);

}  // namespace berth::monitoring
