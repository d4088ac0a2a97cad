// Works out when a workload is likely to start, by running a second engine forward from the present.
#pragma once

#include "engine/cluster_state.h"
#include "engine/explanation/advice.h"

namespace berth::engine {

StartEstimate EstimateStart(const ClusterState& cluster, const PendingWorkload& pending);

}  // namespace berth::engine
