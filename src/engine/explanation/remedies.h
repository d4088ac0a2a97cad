// Finds the changes that would start a workload now, by trying them.
#pragma once

#include "engine/cluster_state.h"
#include "engine/explanation/advice.h"

namespace berth::engine {

// For each setting, the least change that is enough by itself. Holds may be left booked.
// `queues` are the LocalQueues that it may be sent to.
std::vector<Remedy> FindRemedies(ClusterState& cluster, const PendingWorkload& pending, const Strings& queues);

}  // namespace berth::engine
