// Finds the changes that would start a workload now, by trying them.
#pragma once

#include "engine/cluster.h"
#include "engine/explanation/advice.h"

namespace berth {

// For each setting, the least change that is enough by itself. Holds may be left booked.
std::vector<Remedy> FindRemedies(Cluster& cluster, const Waiter& waiter);

}  // namespace berth
