// A seat is a node and, on it, the cards for one pod.
#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "engine/placement/fleet.h"

namespace berth {

struct Seat {
  const NodeState* state = nullptr;
  CardChoice choice;
};

// Finds seats for pods of one demand. The demand and the fleet's set of nodes must outlive it unchanged.
class SeatFinder {
 public:
  SeatFinder(Fleet& fleet, const Demand& demand);

  // The best seat whose GPUs cost at most `budget` of quota. A share of memory costs less on a larger card.
  //
  // Best means, in this order: the best-linked cards; the node that the pod prefers; the best packing.
  [[nodiscard]] std::optional<Seat> Find(const std::vector<Candidate>& candidates, NanoGpu budget) const;

  // The cards of this node that have room for the pod's share of one.
  [[nodiscard]] CardSet CardsWithRoom(const NodeState& state, NanoGpu budget = {kSaturated}) const;
  // Whether a node whose cards berth does not know could serve the demand.
  [[nodiscard]] bool TakesUnknownCards() const { return demand_.share.whole() && demand_.link == Link::kSystem; }

  [[nodiscard]] Allocation Allocate(const Seat& seat) const;
  [[nodiscard]] NanoGpu ChargeFor(const Seat& seat) const;

 private:
  [[nodiscard]] std::optional<CardChoice> ChooseCards(const NodeState& state, NanoGpu budget) const;
  [[nodiscard]] std::optional<CardChoice> ChooseShares(const NodeState& state, CardSet roomy) const;
  [[nodiscard]] std::int64_t PackingCost(const Seat& seat) const;

  const Fleet& fleet_;
  const Demand& demand_;
  std::vector<std::pair<ResourceId, std::int64_t>> amounts_;
  ResourceId gpu_;
  ResourceId cpu_;
};

}  // namespace berth
