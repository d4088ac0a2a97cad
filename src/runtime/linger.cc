#include "runtime/linger.h"

#include "base/file.h"
#include "base/process.h"

namespace berth::runtime {

bool HasLogind() { return PathExists("/run/systemd/seats"); }

Status Linger(uid_t uid) {
  if (uid == 0 || !HasLogind()) return {};
  const Login login = AccountOf(uid);
  if (!login.listed) return {};
  if (!PathExists("/var/lib/systemd/linger/" + login.name))
    BERTH_TRY(Capture({.command = {"loginctl", "enable-linger", std::to_string(uid)}}));
  // Checks for the user's D-Bus socket, since the service manager's own appears before it is ready. Without D-Bus, the
  // start is repeated on each call, which is harmless.
  if (!PathExists(fmt::format("/run/user/{}/bus", uid)))
    BERTH_TRY(Capture({.command = {"systemctl", "start", fmt::format("user@{}.service", uid)}}));
  return {};
}

}  // namespace berth::runtime
