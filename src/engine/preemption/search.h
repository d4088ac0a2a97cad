// Chooses flavors and victims for a whole workload. Pods that are leaving count as gone.
#pragma once

#include <optional>
#include <vector>

#include "engine/preemption/clearing.h"

namespace berth {

struct Preemption {
  std::vector<const Option*> options;  // One for each course.
  VictimList victims;                  // None if it fits as it is, or once the pods that are leaving have left.
  std::vector<Placement> placements;
};

// Whether the queue's flavorFungibility can choose a flavor that needs evictions over one that does not.
bool PrefersPreemption(const Menu& menu);

// Changes nothing, but that a long search which finds nothing pauses the line's next one. Runs with a serial above
// `last_run` are spared. If it finds nothing, it adds the number of runs that it looked at to `wasted`.
std::optional<Preemption> FindVictims(Cluster& cluster, const Waiter& waiter, const Books& books, std::int64_t last_run,
                                      std::int64_t& wasted);

}  // namespace berth
