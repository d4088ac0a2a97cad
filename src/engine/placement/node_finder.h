// A node assignment is a node and, on it, the cards for one pod.
#pragma once

#include <memory>
#include <optional>
#include <span>

#include "engine/placement/placer.h"
#include "engine/placement/pod_affinity_filter.h"

namespace berth::engine {

struct NodeAssignment {
  NodeId node = kNoNode;
  CardSet cards = 0;  // Plain ones.
  std::vector<PartRef> parts;
};

// Finds node assignments for pods of one demand. It stays valid through any change to the placer, which must outlive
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
  // Best means, in this order: the best-linked cards; the node that the pod prefers; the best packing.
  [[nodiscard]] std::optional<NodeAssignment> Find(NanoGpu budget = {kSaturated}) const;
  // As Find(), with the first node in place of the best packing.
  [[nodiscard]] std::optional<NodeAssignment> FindFirst(NanoGpu budget) const;
  // As Find(), on these nodes only.
  [[nodiscard]] std::optional<NodeAssignment> FindAmong(std::span<const NodeId> nodes,
                                                        NanoGpu budget = {kSaturated}) const;
  // How many pods HasRoomOn() would let in, where a division tells.
  [[nodiscard]] std::optional<std::int64_t> CountFitsOn(NodeId node) const;
  // Whether Find() would find one.
  [[nodiscard]] bool HasNode() const;
  // The same answer as Find(), from looking at every node.
  [[nodiscard]] std::optional<NodeAssignment> FindByScan(NanoGpu budget = {kSaturated}) const;
  // Ignores the node rules.
  [[nodiscard]] bool FitsOn(NodeId node) const;
  // Ignores the other pods' wishes and its own of them, too.
  [[nodiscard]] bool HasRoomOn(NodeId node) const;
  // Nothing if other pods shut it out of no node.
  [[nodiscard]] std::optional<PodAffinityFilter> affinity_filter() const;

  // The plain cards of this node that have room for the pod's share of one.
  [[nodiscard]] CardSet CardsWithRoom(const NodeState& state, NanoGpu budget = {kSaturated}) const;
  // Whether its GPUs would be parts there, and all that it would ask of that node's parts.
  [[nodiscard]] bool TakesPartsAsGpus(const NodeState& state) const {
    return demand().cards > 0 && (demand().share.whole() ? state.offers_parts_as_gpus : demand().wants_instance());
  }
  [[nodiscard]] std::vector<PartAsk> AsksOf(const NodeState& state) const;
  // Whether a node whose cards berth does not know could serve the demand.
  [[nodiscard]] bool TakesUnknownCards() const { return demand().share.whole() && demand().link == Link::kSystem; }

  [[nodiscard]] Footprint FootprintOf(const NodeAssignment& assignment) const;
  // Without queue and charges.
  [[nodiscard]] Allocation Allocate(const Node& node, const NodeAssignment& assignment) const;
  [[nodiscard]] NanoGpu ChargeFor(const Node& node, const NodeAssignment& assignment) const;

  [[nodiscard]] std::int64_t AmountAsked(ResourceId resource) const;
  // Without its node rules and its set of constraints.
  [[nodiscard]] const Demand& demand() const { return shape_->demand; }
  [[nodiscard]] const NodeRules& rules() const { return reach_->rules; }
  [[nodiscard]] SharedPodConstraints constraints() const {
    return pod_class_ ? pod_class_->constraints : SharedPodConstraints();
  }
  // Whether one of its pods may keep the next from a node.
  [[nodiscard]] bool conflicts_with_itself() const {
    return pod_class_ && (pod_class_->constraints->has_terms() || !pod_class_->constraints->ports.empty());
  }
  [[nodiscard]] Placer& placer() const { return *placer_; }
  // Brings the placer's index up to date, too.
  [[nodiscard]] const Reach& reach() const;

 private:
  struct Offer {
    Grade grade;
    CardSet cards = 0;
    std::vector<PartRef> parts;
  };
  class Comparison;

  [[nodiscard]] std::optional<Graded> BestIn(PoolId pool) const;
  [[nodiscard]] bool HasAmounts(const NodeState& state) const;
  [[nodiscard]] std::optional<Offer> Weigh(NodeId node, const Group& group, NanoGpu budget) const;
  [[nodiscard]] std::optional<Offer> WeighCards(const NodeState& state, const Group& group, NanoGpu budget) const;
  [[nodiscard]] std::optional<Offer> WeighParts(const NodeState& state, const Group& group, NanoGpu budget) const;
  [[nodiscard]] bool NeedsParts(const NodeState& state) const {
    return !shape_->parts.empty() || TakesPartsAsGpus(state);
  }
  // The MPS user that it is on a plain card, or 0.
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
