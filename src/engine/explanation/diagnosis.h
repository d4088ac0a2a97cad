// Explains why a workload does not start. It has no rules of its own: it reruns admission with one obstacle removed at
// a time, and turns admission's refusals into messages.
#pragma once

#include <optional>

#include "engine/cluster_state.h"

namespace berth::engine {

// Nothing if the workload could start now. `without` is a pending workload to ignore. Holds may be left booked.
std::optional<Wait> WhyWaiting(ClusterState& cluster, PendingWorkload& pending,
                               const PendingWorkload* without = nullptr);

// Why the class's workloads would not fit even an empty cluster, if so. Requires an equivalence class with a sub-queue.
const std::optional<Wait>& WhyNeverFits(ClusterState& cluster, EquivalenceClass& eq_class);

}  // namespace berth::engine
