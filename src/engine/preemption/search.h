// Chooses flavors and preemption victims for a whole workload. Terminating pods count as gone.
#pragma once

#include <optional>
#include <vector>

#include "engine/preemption/victim_selection.h"

namespace berth::engine {

struct Preemption {
  std::vector<const FlavorAssignment*> flavor_assignments;  // One for each pod set.
  VictimList victims;  // Empty if the workload fits now, or once terminating pods are gone.
  std::vector<Placement> placements;
  bool undercuts_reservations = false;
};

// Whether the queue's flavorFungibility can choose a flavor that needs evictions over one that does not.
bool PrefersPreemption(const FlavorCandidates& candidates);

// Finds victims without evicting them. Workloads with a serial above `last_serial` are spared. It adds the
// number of workloads examined to `examined`, and after a long search in vain delays the equivalence class's next one.
std::optional<Preemption> FindVictims(ClusterState& cluster, const PendingWorkload& pending,
                                      const QuotaViews& quota_views, std::int64_t last_serial, std::int64_t& examined);

}  // namespace berth::engine
