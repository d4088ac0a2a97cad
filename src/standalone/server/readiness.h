// Tells systemd when the server answers, so that `systemctl start` returns no sooner.
#pragma once

#include <string>

#include "base/result.h"

namespace berth::standalone {

class Readiness {
 public:
  // Takes NOTIFY_SOCKET out of the environment, so it must come before any thread or child.
  Readiness();

  // Does nothing unless systemd waits for it.
  Status Announce() const;

 private:
  std::string socket_;
};

}  // namespace berth::standalone
