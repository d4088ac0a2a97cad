// One decision: gives each waiting workload its turn, and starts, or evicts for, all that it can.
#pragma once

#include "engine/cluster_state.h"
#include "engine/plan.h"

namespace berth::engine {

// With `list_waits`, the plan has every wait, each with the reason at that workload's own turn.
Plan Decide(ClusterState& cluster, bool list_waits);

}  // namespace berth::engine
