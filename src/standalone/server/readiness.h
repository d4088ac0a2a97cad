// Tells systemd when the server answers, so that `systemctl start` returns no sooner.
#pragma once

#include <string>

#include "base/result.h"

namespace berth::standalone {

class Readiness {
 public:
  // Removes NOTIFY_SOCKET from the environment, so construct it before starting any thread or child process.
  Readiness();

  // Sends READY=1 to systemd. Does nothing if NOTIFY_SOCKET was not set.
  Status Announce() const;

 private:
  std::string socket_;
};

}  // namespace berth::standalone
