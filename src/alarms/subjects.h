// What alarms look at. A subject is a job with a stream for each card of each of its pods, or a node with one for each
// card that nobody holds.
#pragma once

#include <map>
#include <string>

#include "alarms/series.h"

namespace berth::alarms {

// A name may come more than once: `queue` is both the LocalQueue and the ClusterQueue. The first is the one shown.
using Dimensions = std::vector<std::pair<std::string_view, std::string>>;

struct Stream {
  Dimensions dimensions;
  Series series;
};

struct Subject {
  std::uint64_t version = 0;  // Another whenever its streams or their dimensions change.
  std::map<std::string, Stream> streams;
};
using Subjects = std::map<std::string, Subject>;

}  // namespace berth::alarms
