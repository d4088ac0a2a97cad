// What a pod holds that something other than berth started.
#pragma once

#include "engine/cluster_state.h"

namespace berth::engine {

// It holds the cards it names, and free ones of its node for the rest. It is charged, room or not, to the first
// flavor of each group whose labels its node has; of several, to the first with room.
Allocation InferAllocation(const FoundPod& pod, ClusterState& cluster);

}  // namespace berth::engine
