// Which nodes a waiting workload could have, and which workloads more nodes would start.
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

// The workloads that lack only nodes. They take their turns at the quota that is left, so that of ten which wait
// under a quota with room for two, it gives two.
std::set<std::string> FindWantingNodes(ClusterState& cluster);

}  // namespace berth::engine
