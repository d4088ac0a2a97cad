// A request worked out against one policy: each way in which its pods could be given flavors, with what that costs.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/placement/node_finder.h"
#include "engine/quota/ledger.h"

namespace berth::engine {

// Pods of one demand. As in Kueue, they all get the same flavors.
struct PodSetRequest {
  Demand demand;
  std::int64_t count = 0;
  auto operator<=>(const PodSetRequest&) const = default;
};

struct FabricAsk {
  TopologyRequest topology_request;
  FabricLevels levels;
};

// One flavor from each resource group that the pods use.
struct FlavorAssignment {
  // For one pod. The cost of a share of memory is known only with its card, and stands here as 0.
  Debits debits;
  int gpu_debit = kNone;  // Its place in `debits`.
  NodeFinder finder;      // With the flavors' labels and tolerations in its rules.
  mutable std::optional<NodeFinder> elsewhere;
  std::shared_ptr<const FabricAsk> fabric;  // Null for pods to which the network is nothing.

  // Serves the placer that it was made for, and one other.
  [[nodiscard]] const NodeFinder& FinderOn(Placer& placer) const;
};

struct PodSetCandidates {
  std::int64_t count = 0;
  std::vector<FlavorAssignment> flavor_assignments;  // In the order of the queue's flavors.
  std::string uncovered;  // A GPU resource for which the queue has no quota. There are then no flavor assignments.
  Strings taints;         // Flavors whose nodeTaints the pods do not tolerate, as sentences.
  bool joins_previous = false;  // The two are one pod set group, which is placed in one domain.
};

struct FlavorCandidates {
  MemberId queue = kNone;
  Fungibility fungibility;
  std::vector<PodSetCandidates> pod_sets;  // One for each pod set.
};

// With kNone for the queue, each pod set has one flavor assignment that costs nothing. Otherwise the queue must be
// active.
FlavorCandidates MakeCandidates(const Policy& policy, const QuotaTree& tree, MemberId queue,
                                const std::vector<PodSetRequest>& pod_set_requests, Placer& placer);

}  // namespace berth::engine
