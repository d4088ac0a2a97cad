// A seat is a node and, on it, the cards for one pod.
#pragma once

#include <memory>
#include <optional>
#include <span>

#include "engine/placement/neighbours.h"
#include "engine/placement/placer.h"

namespace berth {

struct Seat {
  NodeId node = kNoNode;
  CardSet cards = 0;  // Plain ones.
  std::vector<PartRef> parts;
};

// Finds seats for pods of one demand. It stays valid through any change to the placer, which must outlive it.
class SeatFinder {
 public:
  SeatFinder(Placer& placer, const Demand& demand)
      : placer_(&placer),
        shape_(placer.ShapeOf(demand)),
        reach_(placer.index.ReachOf(demand.rules)),
        crowd_(placer.census.CrowdOf(demand.presence)) {}

  // The best seat whose GPUs cost at most `budget` of quota. A share of memory costs less on a larger card.
  //
  // Best means, in this order: the best-linked cards; the node that the pod prefers; the best packing.
  [[nodiscard]] std::optional<Seat> Find(NanoGpu budget = {kSaturated}) const;
  // As Find(), with the first node in place of the best packing.
  [[nodiscard]] std::optional<Seat> FindFirst(NanoGpu budget) const;
  // As Find(), on these nodes only.
  [[nodiscard]] std::optional<Seat> FindAmong(std::span<const NodeId> nodes, NanoGpu budget = {kSaturated}) const;
  // How many pods HasRoomOn() would let in, where a division tells.
  [[nodiscard]] std::optional<std::int64_t> CountSeatsOn(NodeId node) const;
  // Whether Find() would find one.
  [[nodiscard]] bool HasSeat() const;
  // The same answer as Find(), from looking at every node.
  [[nodiscard]] std::optional<Seat> FindByScan(NanoGpu budget = {kSaturated}) const;
  // Ignores the node rules.
  [[nodiscard]] bool FitsOn(NodeId node) const;
  // Ignores the other pods' wishes and its own of them, too.
  [[nodiscard]] bool HasRoomOn(NodeId node) const;
  // Nothing if other pods shut it out of no node.
  [[nodiscard]] std::optional<Neighbours> neighbours() const;

  // The plain cards of this node that have room for the pod's share of one.
  [[nodiscard]] CardSet CardsWithRoom(const NodeState& state, NanoGpu budget = {kSaturated}) const;
  // Whether its GPUs would be parts there, and all that it would ask of that node's parts.
  [[nodiscard]] bool TakesPartsAsGpus(const NodeState& state) const {
    return demand().cards > 0 && (demand().share.whole() ? state.offers_parts_as_gpus : demand().wants_instance());
  }
  [[nodiscard]] std::vector<PartAsk> AsksOf(const NodeState& state) const;
  // Whether a node whose cards berth does not know could serve the demand.
  [[nodiscard]] bool TakesUnknownCards() const { return demand().share.whole() && demand().link == Link::kSystem; }

  [[nodiscard]] Footprint FootprintOf(const Seat& seat) const;
  // Without queue and charges.
  [[nodiscard]] Allocation Allocate(const Node& node, const Seat& seat) const;
  [[nodiscard]] NanoGpu ChargeFor(const Node& node, const Seat& seat) const;

  [[nodiscard]] std::int64_t AmountAsked(ResourceId resource) const;
  // Without its node rules and its presence.
  [[nodiscard]] const Demand& demand() const { return shape_->demand; }
  [[nodiscard]] const NodeRules& rules() const { return reach_->rules; }
  [[nodiscard]] SharedPresence presence() const { return crowd_ ? crowd_->presence : SharedPresence(); }
  // Whether one of its pods may keep the next from a node.
  [[nodiscard]] bool minds_its_kind() const {
    return crowd_ && (crowd_->presence->has_terms() || !crowd_->presence->ports.empty());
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
  class Contest;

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
  std::shared_ptr<Crowd> crowd_;
};

}  // namespace berth
