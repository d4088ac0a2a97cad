// Why a workload does not start. It has no rules of its own: it runs admission again with one obstacle at a time
// taken away, and words what admission refused.
#pragma once

#include <optional>

#include "engine/cluster_state.h"

namespace berth::engine {

// Nothing if it could start now. `without` is a workload to be thought away. Holds may be left booked.
std::optional<Wait> WhyWaiting(ClusterState& cluster, PendingWorkload& pending,
                               const PendingWorkload* without = nullptr);

// Requires an equivalence class with a sub-queue.
const std::optional<Wait>& WhyNeverFits(ClusterState& cluster, EquivalenceClass& eq_class);

}  // namespace berth::engine
