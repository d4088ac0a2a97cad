#include "standalone/submitters.h"

#include <unistd.h>

#include "base/event_loop.h"
#include "base/process.h"

namespace berth::standalone {

const manifest::Submitter& Submitters::Find(const std::string& id) {
  auto& [submitter, stale_at] = known_[id];
  if (Uptime() < stale_at) return submitter;
  stale_at = Uptime() + std::chrono::minutes(1);
  const User user = ParseUser(id).value_or(User{});
  return submitter = {AccountOf(user.uid).name, GroupsOf(user), user.uid == 0 || user.uid == geteuid()};
}

}  // namespace berth::standalone
