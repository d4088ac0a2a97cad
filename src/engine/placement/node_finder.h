// A node assignment is a node and, on it, the cards for one pod.
#pragma once

#include <memory>
#include <optional>
#include <span>

#include "engine/placement/device_choice.h"
#include "engine/placement/placer.h"
#include "engine/placement/pod_affinity_filter.h"

namespace berth::engine {

struct NodeAssignment {
  NodeId node = kNoNode;
  CardSet cards = 0;  // Unsplit cards only; slots and MIG instances are in `parts`.
  std::vector<PartRef> parts;
  std::vector<HeldClaim> claims;
};

// Finds node assignments for pods with identical requests. Stays valid when the placer changes; the placer must outlive
// it.
class NodeFinder {
 public:
  NodeFinder(Placer& placer, const Demand& demand)
      : placer_(&placer),
        shape_(placer.ShapeOf(demand)),
        reach_(placer.index.ReachOf(demand.rules)),
        pod_class_(placer.affinity_index.PodClassOf(demand.constraints)) {}

  // The best node assignment whose GPUs cost at most `budget` of quota. A share of memory costs less on a larger card.
  //
  // Best means, in this order: the GPU model that the pod names first; the earliest alternatives of its claims; the
  // best-linked cards; the node that the pod prefers; the best packing.
  [[nodiscard]] std::optional<NodeAssignment> Find(NanoGpu budget = {kSaturated}) const;
  // As Find(), with the first node in place of the best packing.
  [[nodiscard]] std::optional<NodeAssignment> FindFirst(NanoGpu budget) const;
  // As Find(), on these nodes only.
  [[nodiscard]] std::optional<NodeAssignment> FindAmong(std::span<const NodeId> nodes,
                                                        NanoGpu budget = {kSaturated}) const;
  // How many such pods the node has room for. Nothing if dividing its free resources by the request cannot tell.
  [[nodiscard]] std::optional<std::int64_t> CountFitsOn(NodeId node) const;
  // Whether Find() would succeed.
  [[nodiscard]] bool HasNode() const;
  // The same answer as Find(), from looking at every node.
  [[nodiscard]] std::optional<NodeAssignment> FindByScan(NanoGpu budget = {kSaturated}) const;
  // Whether the pod fits on the node, ignoring node selectors, node affinity and taints.
  [[nodiscard]] bool FitsOn(NodeId node) const;
  // As FitsOn(), but also ignores constraints between pods, such as affinity and topology spread.
  [[nodiscard]] bool HasRoomOn(NodeId node) const;
  // The filter for constraints between pods. Nothing if those rule out no node.
  [[nodiscard]] std::optional<PodAffinityFilter> affinity_filter() const;

  // The node's unsplit cards that have room for the pod's GPU share.
  [[nodiscard]] CardSet CardsWithRoom(const NodeState& state, NanoGpu budget = {kSaturated}) const;
  // Whether the pod's GPU request would be met by time slots, MPS slots or MIG instances on this node; and its requests
  // for such parts there.
  [[nodiscard]] bool TakesPartsAsGpus(const NodeState& state) const {
    return demand().cards > 0 && (demand().share.whole() ? state.offers_parts_as_gpus : demand().wants_instance());
  }
  [[nodiscard]] std::vector<PartAsk> AsksOf(const NodeState& state) const;
  // Whether a node whose cards berth does not know could serve the demand.
  [[nodiscard]] bool TakesUnknownCards() const { return demand().share.whole() && demand().link == Link::kSystem; }

  // Whether the pod would get devices through DRA on this node; the claims for that, or nothing if the node cannot
  // serve its extended resources; and the devices for them. `cards` are those that it gets from a device plugin.
  [[nodiscard]] bool UsesClaims(const NodeState& state) const {
    return demand().claims || (state.node->devices && NeedsExtendedClaim(state));
  }
  [[nodiscard]] std::optional<std::vector<ClaimNeed>> ClaimsOn(const NodeState& state) const;
  [[nodiscard]] std::optional<DeviceChoice> ChooseClaims(NodeId node, CardSet cards = 0,
                                                         NanoGpu budget = {kSaturated}) const;

  [[nodiscard]] Footprint FootprintOf(const NodeAssignment& assignment) const;
  // Builds the pod's Allocation, leaving its queue and quota charges unset.
  [[nodiscard]] Allocation Allocate(const Node& node, const NodeAssignment& assignment) const;
  // Includes the claims that have no name.
  [[nodiscard]] NanoGpu ChargeFor(const Node& node, const NodeAssignment& assignment) const;

  [[nodiscard]] std::int64_t AmountAsked(ResourceId resource) const;
  // The demand without its pod constraints, and of its node rules with only the GPU models.
  [[nodiscard]] const Demand& demand() const { return shape_->demand; }
  [[nodiscard]] const NodeRules& rules() const { return reach_->rules; }
  [[nodiscard]] SharedPodConstraints constraints() const {
    return pod_class_ ? pod_class_->constraints : SharedPodConstraints();
  }
  // Whether one of these pods may rule out a node for the next, by affinity, topology spread or host ports.
  [[nodiscard]] bool conflicts_with_itself() const {
    return pod_class_ && (pod_class_->constraints->has_terms() || !pod_class_->constraints->ports.empty());
  }
  [[nodiscard]] Placer& placer() const { return *placer_; }
  // The nodes that the pod's node rules allow. Also brings the placer's index up to date.
  [[nodiscard]] const Reach& reach() const;

 private:
  struct Offer {
    Grade grade;
    CardSet cards = 0;
    std::vector<PartRef> parts;
    std::vector<HeldClaim> claims;
  };
  class Comparison;
  static constexpr int kTiersOfAlternative = 32;

  [[nodiscard]] std::optional<Graded> BestIn(PoolId pool) const;
  [[nodiscard]] bool HasAmounts(const NodeState& state) const;
  [[nodiscard]] std::optional<Offer> Weigh(NodeId node, const Group& group, NanoGpu budget) const;
  [[nodiscard]] std::optional<Offer> WeighCards(const NodeState& state, const Group& group, NanoGpu budget) const;
  [[nodiscard]] std::optional<Offer> WeighParts(const NodeState& state, const Group& group, NanoGpu budget) const;
  [[nodiscard]] std::optional<Offer> WeighClaims(NodeId node, const Group& group, NanoGpu budget, Offer offer) const;
  [[nodiscard]] bool NeedsExtendedClaim(const NodeState& state) const;
  // Where another pod holds its claim, the verdict on a node depends on more than the node's group.
  [[nodiscard]] bool shares_claims() const { return demand().claims && demand().claims->has_names; }
  [[nodiscard]] bool NeedsParts(const NodeState& state) const {
    return !shape_->parts.empty() || TakesPartsAsGpus(state);
  }
  // The pod's user if it asks for a share under MPS, or 0.
  [[nodiscard]] std::uint32_t user_of_share() const {
    return demand().isolation == Isolation::kMps && !demand().share.whole() ? demand().user : 0;
  }
  [[nodiscard]] std::uint32_t suspect_of_share() const { return demand().share.whole() ? 0 : demand().suspect; }
  [[nodiscard]] Offer WeighOneShare(const NodeState& state, const Group& group, CardSet roomy) const;
  [[nodiscard]] std::optional<CardChoice> ChooseCards(const NodeState& state, CardSet roomy) const;

  Placer* placer_;
  std::shared_ptr<Shape> shape_;
  std::shared_ptr<Reach> reach_;
  std::shared_ptr<PodClass> pod_class_;
};

}  // namespace berth::engine
