// Infers the allocation of a running pod that berth did not schedule.
#pragma once

#include "engine/cluster_state.h"

namespace berth::engine {

// The pod gets the cards that it names, and free cards of its node for the rest. In each resource group it is charged
// to the first flavor that matches the node's labels, preferring one with free quota but exceeding quota if need be.
Allocation InferAllocation(const FoundPod& pod, ClusterState& cluster);

}  // namespace berth::engine
