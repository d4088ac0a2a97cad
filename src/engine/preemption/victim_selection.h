// Makes room for the pods of one pod set, in one choice of flavors, by destroying as little work as it can.
//
// If quota is short, victims are evicted in rank order. If no node then has room, the nodes that are
// cheapest to clear are cleared. Finally, every victim that turns out to be unnecessary is restored.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "engine/admission/topology_domains.h"
#include "engine/preemption/victim_rules.h"

namespace berth::engine {

struct Victim {
  const AdmittedWorkload* admitted = nullptr;
  PreemptionReason preemption_reason = PreemptionReason::kPriorityClass;
};
using VictimList = std::vector<Victim>;

struct VictimSearch {
  const PendingWorkload& pending;
  const FlavorAssignment& flavors;
  std::int64_t count;
  const Debits& demand;  // Quota that all `count` pods need together.
  BorrowingTerms terms;
  std::int64_t last_serial;  // Workloads with a higher serial are never victims.
  const TopologyDomain& domain;
};

// Leaves the trial as it was. Adds the number of workloads that it looked at to `work`.
std::optional<VictimList> SelectVictims(ClusterState& cluster, Trial& trial, const VictimSearch& task,
                                        std::int64_t& work);

// The victims must already be evicted in `trial`. Restores each, last first, if `fits` stays true with it restored.
// Returns those that must still be evicted.
VictimList PutBack(Trial& trial, const VictimList& victims, const std::function<bool()>& fits);

}  // namespace berth::engine
