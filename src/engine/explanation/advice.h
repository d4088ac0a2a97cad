// What a waiting workload's owner can do, and expect.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/workload.h"

namespace berth::engine {

// One change with which the workload, submitted anew, would start at once.
struct Remedy {
  // gpus, gpu-memory, gpu-fraction, cpu, memory, pods, time or queue, with its new value; or gpu-link, topology or
  // nodeSelector, with none, to be left out.
  std::string setting;
  std::string value;
  bool operator==(const Remedy&) const = default;
};

// When the workload starts if every other runs as long as expected, and nothing new arrives.
struct StartEstimate {
  std::optional<Time> start;  // Nothing if it depends on workloads of unknown length, or is too far off to work out.
  bool too_far = false;
  bool awaits_nodes = false;  // Nothing else is in its way.
  std::string after;          // The title of the workload whose end lets it start.
  std::int64_t samples = 0;   // The runs from which that one's length was judged; 0 for its time limit.
  std::int64_t ahead = 0;     // The waiting workloads that start before it.
  std::string first_unknown;  // The title of one of the following.
  std::int64_t unknown = 0;   // The workloads that were taken never to end, for want of anything to go on.
};

struct Advice {
  std::vector<Remedy> remedies;           // The smallest change first.
  std::optional<StartEstimate> estimate;  // Nothing if waiting would not help it.
  bool reserved = false;                  // Whether it has a reservation.
};

}  // namespace berth::engine
