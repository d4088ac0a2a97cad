// Tries a workload on new nodes of one zone. A gang may also use what is free, or on its way, in the same network. All
// of that is copied into a small fleet, so a try costs nothing of the real one's size and leaves no trace in it.
#pragma once

#include "engine/cluster_state.h"

namespace berth::engine {

// Where one pod would go.
struct SimulatedPlacement {
  enum class Where : std::uint8_t { kPresent, kComing, kNew };

  Where where = Where::kNew;
  NodeId node = kNoNode;  // In the fleet, among the arrivals, or among the new ones.
  Allocation allocation;
  Debits debits;
  SharedPodConstraints constraints;
};

SimulatedPlacement SimulatedPlacementOf(const Placement& placement, const Fleet& fleet, SimulatedPlacement::Where where,
                                        NodeId node);
// As a hold has it: without a flavor assignment, and without a node unless that is in the fleet.
Placement PlacementOf(Fleet& fleet, SimulatedPlacement simulated_placement);

// Whether it is one pod that minds no other, so that only a node's own room matters to it.
bool IsIndependentPod(const PendingWorkload& pending);

// A way to fit it on the fleet as it is booked now, together with nodes that could be bought. No placements if there is
// no way that uses the fleet.
std::pair<std::vector<Placement>, Growth> FitWithGrowth(ClusterState& cluster, const PendingWorkload& pending,
                                                        const QuotaViews& quota_views);

class ScaleUpSimulation {
 public:
  // The holds that bind the pending workload must be booked for as long as it is used.
  ScaleUpSimulation(ClusterState& cluster, const PendingWorkload& pending, const QuotaViews& quota_views,
                    const ZoneOffering& zone);

  [[nodiscard]] bool has_arrivals() const { return !coming_.empty(); }
  // Empty if the pods do not fit with so many new nodes.
  [[nodiscard]] std::vector<SimulatedPlacement> Try(std::int64_t count) const;
  // The fewest that are enough, if `most` are.
  [[nodiscard]] std::optional<std::int64_t> FindFewest(std::int64_t most) const;

 private:
  // Pods that the pending workload's seek or shun.
  struct RelatedPods {
    const Fleet* fleet;
    NodeId node;
    SharedPodConstraints constraints;
    int pods;
  };

  void FindPresent();
  void FindRelatedPods(Placer& placer);
  // The affinity index counts them for as long as the result is kept.
  std::vector<std::shared_ptr<PodClass>> PlaceRelatedPods(Placer& placer) const;
  [[nodiscard]] bool IsWithinReach(const NodeState& state) const;

  ClusterState& cluster_;
  const PendingWorkload& pending_;
  const QuotaViews& quota_views_;
  const Node& model_;
  std::set<NodeId> present_;
  std::vector<NodeId> coming_;
  std::vector<RelatedPods> related_pods_;
  bool has_domain_terms_ = false;  // Wider ones than a node.
};

}  // namespace berth::engine
