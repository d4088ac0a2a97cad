#include "node/jobs/linger.h"

#include <unistd.h>

#include "base/process.h"

namespace berth {
namespace {

bool Exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

}  // namespace

bool HasLogind() { return Exists("/run/systemd/seats"); }

Status Linger(uid_t uid) {
  if (uid == 0 || !HasLogind()) return {};
  const Login login = AccountOf(uid);
  if (!login.listed) return {};
  if (!Exists("/var/lib/systemd/linger/" + login.name))
    BERTH_TRY(Capture({.command = {"loginctl", "enable-linger", std::to_string(uid)}}));
  if (!Exists(fmt::format("/run/user/{}/bus", uid)))
    BERTH_TRY(Capture({.command = {"systemctl", "start", fmt::format("user@{}.service", uid)}}));
  return {};
}

}  // namespace berth
