// Chooses flavors and victims for a whole workload. Pods that are leaving count as gone.
#pragma once

#include <optional>
#include <vector>

#include "engine/preemption/victim_selection.h"

namespace berth::engine {

struct Preemption {
  std::vector<const FlavorAssignment*> flavor_assignments;  // One for each pod set.
  VictimList victims;  // None if it fits as it is, or once the pods that are leaving have left.
  std::vector<Placement> placements;
};

// Whether the queue's flavorFungibility can choose a flavor that needs evictions over one that does not.
bool PrefersPreemption(const FlavorCandidates& candidates);

// Changes nothing, but that a long search which finds nothing pauses the equivalence class's next one. Runs with a
// serial above `last_serial` are spared. If it finds nothing, it adds the number of workloads that it looked at to
// `wasted`.
std::optional<Preemption> FindVictims(ClusterState& cluster, const PendingWorkload& pending,
                                      const QuotaViews& quota_views, std::int64_t last_serial, std::int64_t& wasted);

}  // namespace berth::engine
