// Buys nodes for a workload whose turn it is and which has its quota, but no room. It then has a nomination, like one
// whose victims are leaving: its quota and its node assignments, present and coming, are held until the nodes have
// joined.
#pragma once

#include "engine/cluster_state.h"
#include "engine/plan.h"

namespace berth::engine {

// Quick, and never wrongly false.
bool MayProvision(ClusterState& cluster, EquivalenceClass& eq_class);
// Says whether it now has a nomination.
bool Provision(ClusterState& cluster, PendingWorkload& pending, Plan& plan);
// Brings each group up to its least.
void TopUpGroups(ClusterState& cluster, Plan& plan);

// What keeps each group that has the right nodes from selling them, as "; and node group ...". Holds may be left
// booked.
std::string DescribeObstacles(ClusterState& cluster, PendingWorkload& pending);
// The wait that Provision() would give it, without buying. Holds may be left booked.
std::optional<Wait> ForeseeProvisioning(ClusterState& cluster, PendingWorkload& pending);
// Both require a nomination that awaits nodes.
Wait DescribeProvisioning(const ClusterState& cluster, const Nomination& nomination);
std::optional<Time> ExpectArrival(const ClusterState& cluster, const Nomination& nomination);

}  // namespace berth::engine
