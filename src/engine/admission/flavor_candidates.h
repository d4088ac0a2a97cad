// The ResourceFlavors that a workload's pod sets could be assigned in its ClusterQueue, and the quota that each choice
// takes.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/placement/node_finder.h"
#include "engine/quota/ledger.h"

namespace berth::engine {

// Pods with identical requests. As in Kueue, they all get the same flavors.
struct PodSetRequest {
  Demand demand;
  std::int64_t count = 0;
  auto operator<=>(const PodSetRequest&) const = default;
};

struct TopologyConstraint {
  TopologyRequest topology_request;
  FabricLevels levels;
};

// One flavor from each resource group that the pods use.
struct FlavorAssignment {
  // The quota that one pod takes. A GPU memory request counts as 0 here, since its cost depends on the card.
  Debits debits;
  int gpu_debit = kNone;  // Index of the GPU entry in `debits`.
  NodeFinder finder;      // Its node rules include the flavors' labels and tolerations.
  mutable std::optional<NodeFinder> elsewhere;
  std::shared_ptr<const TopologyConstraint> fabric;  // Null if placement ignores the network topology.

  // The entries of `debits` that claims are charged to, each with its resource. There they count as the least that
  // they could take.
  std::vector<std::pair<size_t, std::string>> claimed;
  std::uint64_t queue = 0;  // See Footprint::queue.

  // The quota that one pod takes with this assignment on that fleet. With `shares`, it is not charged for a claim that
  // another pod of its queue holds there.
  [[nodiscard]] Debits DebitsFor(const Fleet& fleet, const NodeAssignment& assignment, bool shares = true) const;
  // The NodeFinder for `placer`: `finder`, or the one cached in `elsewhere` for a second placer.
  [[nodiscard]] const NodeFinder& FinderOn(Placer& placer) const;
};

struct PodSetCandidates {
  std::int64_t count = 0;
  std::vector<FlavorAssignment> flavor_assignments;  // In the order of the queue's flavors.
  std::string uncovered;  // A GPU resource for which the queue has no quota. There are then no flavor assignments.
  Strings taints;         // Flavors whose nodeTaints the pods do not tolerate, as sentences.
  bool joins_previous = false;  // In one pod set group, and so one topology domain, with the previous pod set.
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
