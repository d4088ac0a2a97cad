// What alarms are evaluated on. A subject is a job, with a metric stream for each card of each of its pods, or a node,
// with a stream for each unallocated card.
#pragma once

#include <map>
#include <string>

#include "alarms/series.h"

namespace berth::alarms {

// A stream's labels. A name may repeat: `queue` is both the ClusterQueue and the LocalQueue. The first is shown.
using Dimensions = std::vector<std::pair<std::string_view, std::string>>;

struct Stream {
  Dimensions dimensions;
  Series series;
};

struct Subject {
  std::uint64_t version = 0;  // Changes whenever the streams or their dimensions do.
  std::map<std::string, Stream> streams;
};
using Subjects = std::map<std::string, Subject>;

}  // namespace berth::alarms
