// What a pod holds that something other than berth started.
#pragma once

#include <string>
#include <vector>

#include "engine/placement/fleet.h"
#include "model/queue.h"

namespace berth {

struct FoundPod {
  std::string id;
  std::string ns;
  std::string queue;
  std::string node;
  Demand demand;
  std::vector<int> cards;  // Empty where nothing says which it holds.
};

// It holds the cards it names, and free ones of its node for the rest. It is charged, room or not, to the first
// flavor of each group whose labels its node has.
Allocation InferAllocation(const FoundPod& pod, Fleet& fleet, const Policy& policy);

}  // namespace berth
