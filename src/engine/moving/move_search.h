// Makes room for a waiting workload where enough is free but scattered, by moving few pods.
#pragma once

#include "engine/moving/moves.h"

namespace berth::engine {

struct Defragmentation {
  std::vector<PlannedMove> moves;
  std::vector<Placement> placements;  // Of the waiting workload.
};

// A cheap check: whether the class has quota, and enough GPUs are free on its nodes. Applies the holds.
bool MayMoveFor(ClusterState& cluster, EquivalenceClass& eq_class);

// Requires MayMoveFor(). Workloads with a serial above `last_serial` stay.
std::optional<Defragmentation> FindMoves(ClusterState& cluster, const PendingWorkload& pending,
                                         std::int64_t last_serial);

// Adds to each reservation the free places to which the pods in its way could go. Otherwise, while small jobs wait,
// enough would never be free at once.
void ReserveDestinations(ClusterState& cluster);

}  // namespace berth::engine
