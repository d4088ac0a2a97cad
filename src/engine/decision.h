// One scheduling cycle: tries pending workloads in queue order, and starts or preempts for as many as possible.
#pragma once

#include "engine/cluster_state.h"
#include "engine/plan.h"

namespace berth::engine {

// With `list_waits`, the plan says why each pending workload waits, as of when that workload was considered.
Plan Decide(ClusterState& cluster, bool list_waits);

}  // namespace berth::engine
