// Which nodes a pending workload could run on, and which workloads would start if there were more nodes.
#pragma once

#include <set>
#include <string>

#include "engine/cluster_state.h"

namespace berth::engine {

// For each node by name: why the workload's first pod cannot go there now, or "" if it can. Quota is left aside.
std::map<std::string, std::string> JudgeNodes(ClusterState& cluster, PendingWorkload& pending);

// How many of the equivalence class's workloads quota and nodes have room for, up to `most`. Requires an equivalence
// class with a sub-queue.
int CountRoom(ClusterState& cluster, EquivalenceClass& eq_class, int most);

// The workloads that lack only nodes. They are charged to the remaining quota in queue order, so if ten wait and the
// quota has room for two, two are returned.
std::set<std::string> FindWantingNodes(ClusterState& cluster);

}  // namespace berth::engine
