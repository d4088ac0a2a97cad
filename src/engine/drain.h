// Evictions that make room for nobody: from failed cards, and from cards, nodes and queues that are being drained.
#pragma once

#include "engine/cluster_state.h"
#include "engine/plan.h"

namespace berth::engine {

// A PodDisruptionBudget can keep a pod on a node or card that is being drained, but not on a failed card.
void EvictFromFailing(ClusterState& cluster, Plan& plan);
void DrainQueues(ClusterState& cluster, Plan& plan);

}  // namespace berth::engine
