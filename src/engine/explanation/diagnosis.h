// Why a workload does not start. It has no rules of its own: it runs admission again with one obstacle at a time
// taken away, and words what admission refused.
#pragma once

#include <optional>

#include "engine/cluster.h"

namespace berth {

// Nothing if it could start now. `without` is a workload to be thought away. Holds may be left booked.
std::optional<Wait> WhyWaiting(Cluster& cluster, Waiter& waiter, const Waiter* without = nullptr);

// Requires a line with a lane.
const std::optional<Wait>& WhyNeverFits(Cluster& cluster, Line& line);

}  // namespace berth
