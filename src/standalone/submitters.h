// The names and groups of the users who submit work. Each is looked up once a minute at most, since that may ask a
// directory server.
#pragma once

#include <map>

#include "base/clock.h"
#include "manifest/core/owners.h"

namespace berth::standalone {

class Submitters {
 public:
  // Takes "UID:GID". Anything else is root.
  const manifest::Submitter& Find(const std::string& id);

 private:
  std::map<std::string, std::pair<manifest::Submitter, Duration>> known_;  // With the uptime at which each is stale.
};

}  // namespace berth::standalone
