#pragma once

#include "scheduler/inventory.h"

namespace berth::scheduler {

// Dollars per GPU-hour, from the node's label, else its node group, else the cloud's list price. NaN if unknown.
double PriceOf(const Inventory& inventory, const Node& node);

}  // namespace berth::scheduler
