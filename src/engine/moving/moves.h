// A move stops a running pod and holds another place for its replacement. Only a pod that runs alone is moved, and it
// keeps its flavors and its quota.
#pragma once

#include "engine/cluster_state.h"
#include "engine/plan.h"

namespace berth::engine {

struct PlannedMove {
  AssignedPod* pod = nullptr;
  NodeAssignment destination;
};

// Whether the pod is of a kind that is moved, and its queue would take it again.
bool IsMovable(const ClusterState& cluster, const AssignedPod& pod);
// As IsMovable(), and its disruption budgets, its least run time and its last move allow it now.
bool MayMoveNow(ClusterState& cluster, const AssignedPod& pod);
// Whether one of the pods is of the same job. Those move one at a time, so that a service stays up.
bool HasSibling(const std::vector<AssignedPod*>& pods, const AssignedPod& pod);

// Finds the places that a movable pod could go to.
const NodeFinder& FinderFor(ClusterState& cluster, const AssignedPod& pod);
// Places the pod and its quota in the trial, in which it must be evicted. With `nodes`, only on one of those.
std::optional<NodeAssignment> PlaceElsewhere(ClusterState& cluster, Trial& trial, const AssignedPod& pod,
                                             const std::vector<NodeId>* nodes = nullptr);

// Holds the destination and evicts the pod. `why` ends the sentence "it is moved to NODE, ".
void BeginMove(ClusterState& cluster, const PlannedMove& move, const std::string& beneficiary, const std::string& why,
               Plan& plan);
// Call for each workload that is submitted.
void NoteReplacement(ClusterState& cluster, const Workload& about);
// Turns the holds whose replacements have come into nominations, and drops those that have expired.
void FollowMoves(ClusterState& cluster);

}  // namespace berth::engine
