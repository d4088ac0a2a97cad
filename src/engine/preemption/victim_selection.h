// Makes room for the pods of one pod set, in one choice of flavors, by evicting as little as it can.
//
// Where quota is short, victims go in their rank's order, as in Kueue. Where that frees no node assignments, it
// compares nodes, and clears those that cost least. At the end, every victim that can be put back is.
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
  const Debits& demand;  // For all of the pods.
  BorrowingTerms terms;
  std::int64_t last_serial;  // As for VictimRules.
  const TopologyDomain& domain;
};

// Leaves the trial as it was. Adds the number of workloads that it looked at to `work`.
std::optional<VictimList> SelectVictims(ClusterState& cluster, Trial& trial, const VictimSearch& task,
                                        std::int64_t& work);

// Requires victims that are evicted in the trial. Restores each, last first, with which it still `fits`, and returns
// the others.
VictimList PutBack(Trial& trial, const VictimList& victims, const std::function<bool()>& fits);

}  // namespace berth::engine
