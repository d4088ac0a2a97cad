// Why the claims of a pod get no devices.
#pragma once

#include "engine/explanation/shortage.h"

namespace berth::engine {

// Says which request, selector or constraint rules out how many devices. Empty if some node that the pod may go to has
// devices for all its claims, or if it would claim none.
std::string DescribeDeviceShortage(const NodeFinder& finder, Tense tense);

}  // namespace berth::engine
