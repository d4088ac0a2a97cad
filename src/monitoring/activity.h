// What a notebook's server says of the work in it.
#pragma once

#include "document/value.h"
#include "model/activity.h"

namespace berth::monitoring {

struct ServerAnswer {
  int status = 0;
  std::string body;
};

// None for a server that berth cannot ask. Jupyter's word on its terminals is only for where berth cannot see them: it
// misses a silent command, and takes the clock of tmux for work.
Strings ActivityPathsOf(const Value& notebook, bool with_terminals = false);
// Takes an answer for each path. Nothing if any is not as it should be.
std::optional<Activity> ReadActivity(const std::vector<ServerAnswer>& answers);
// Whether the server may have terminals that it does not tell of: it is code-server, and somebody has opened it.
bool MayHideTerminals(const std::vector<ServerAnswer>& answers);

}  // namespace berth::monitoring
