// What a pod holds that something other than berth started.
#pragma once

#include <string>
#include <vector>

#include "engine/placement/placer.h"
#include "model/queue.h"

namespace berth {

// It holds the cards it names, and free ones of its node for the rest. It is charged, room or not, to the first
// flavor of each group whose labels its node has.
Allocation InferAllocation(const FoundPod& pod, Placer& placer, const Policy& policy);

}  // namespace berth
