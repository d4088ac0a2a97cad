#include "engine/placement/seat.h"

#include <algorithm>
#include <tuple>

namespace berth {

SeatFinder::SeatFinder(Fleet& fleet, const Demand& demand)
    : fleet_(fleet), demand_(demand), gpu_(fleet.IdOf(kGpu)), cpu_(fleet.IdOf(kCpu)) {
  for (const auto& [resource, amount] : demand.resources) amounts_.emplace_back(fleet.IdOf(resource), amount);
}

std::optional<Seat> SeatFinder::Find(const std::vector<Candidate>& candidates, NanoGpu budget) const {
  std::optional<Seat> best;
  std::tuple<Link, std::int64_t, std::int64_t> best_rank;
  for (const Candidate& candidate : candidates) {
    const NodeState& state = fleet_.nodes()[candidate.node];
    const auto lacks = [&](const auto& amount) { return state.Free(amount.first) < amount.second; };
    if (std::ranges::any_of(amounts_, lacks)) continue;
    const auto choice = ChooseCards(state, budget);
    if (!choice) continue;
    const Seat seat{&state, *choice};
    // Between nodes, all NVLinks rank alike: more of them means a dearer model, which is the pod's to ask for.
    const std::tuple rank(std::min(choice->weakest, Link::kNvLink), candidate.preference, -PackingCost(seat));
    if (!best || rank > best_rank) std::tie(best, best_rank) = std::tuple(seat, rank);
  }
  return best;
}

CardSet SeatFinder::CardsWithRoom(const NodeState& state, NanoGpu budget) const {
  if (demand_.share.whole()) return state.idle;
  CardSet roomy = 0;
  for (CardSet left = state.idle | state.opened; left != 0; left = WithoutFirstCard(left)) {
    const int card = FirstCard(left);
    const Bytes memory = state.node->cards[card].memory;
    const bool affordable = Total{demand_.share.ChargeOn(memory).value} * demand_.cards <= budget.value;
    if (affordable && demand_.share.BytesOf(memory).value <= state.FreeBytes(card)) roomy |= CardBit(card);
  }
  return roomy;
}

std::optional<CardChoice> SeatFinder::ChooseCards(const NodeState& state, NanoGpu budget) const {
  if (demand_.cards == 0) return CardChoice{};
  if (state.cards.empty()) {
    const bool fits = TakesUnknownCards() && state.Free(gpu_) >= Total{demand_.cards} * kMilli;
    return fits ? std::optional(CardChoice{}) : std::nullopt;
  }
  const CardSet roomy = CardsWithRoom(state, budget);
  if (CardCount(roomy) < demand_.cards) return std::nullopt;
  if (!demand_.share.whole()) return ChooseShares(state, roomy);
  return state.chooser->Choose(roomy, static_cast<int>(demand_.cards), demand_.link);
}

// Shares go to cards that are shared already, so that the others stay whole.
std::optional<CardChoice> SeatFinder::ChooseShares(const NodeState& state, CardSet roomy) const {
  const CardSet opened = roomy & state.opened;
  const auto count = static_cast<int>(demand_.cards);
  if (count == 1 && opened != 0) {
    const std::vector<int> cards = CardIndexes(opened);
    return CardChoice{CardBit(*std::ranges::min_element(cards, {}, [&](int card) { return state.FreeBytes(card); }))};
  }
  const auto any = state.chooser->Choose(roomy, count, demand_.link);
  const auto shared = state.chooser->Choose(opened, count, demand_.link);
  return shared && any && shared->weakest >= any->weakest ? shared : any;
}

// Lower is better, and the earlier node wins a tie. In falling order of weight: the idle cards that the seat opens
// for a share; the cards that it leaves without CPU to drive them; whether it breaks an NVLinked set; and the idle
// cards that it leaves, so that empty nodes stay whole. A pod without GPUs thus prefers a node without any.
std::int64_t SeatFinder::PackingCost(const Seat& seat) const {
  const NodeState& state = *seat.state;
  const std::int64_t node_gpus = AmountOf(state.node->allocatable, kGpu) / kMilli;
  if (node_gpus == 0) return 0;
  const std::int64_t opens = demand_.share.whole() ? 0 : CardCount(seat.choice.cards & state.idle);

  // A card is taken to need half of the CPUs that its node has for each card.
  const Total cpu_per_card = AmountOf(state.node->allocatable, kCpu) / node_gpus / 2;
  const auto stranded = [&](Total cards, Total cpu) {
    return cpu_per_card <= 0 ? 0 : std::max<Total>(cards - std::max<Total>(cpu, 0) / cpu_per_card, 0);
  };
  const Total idle = state.cards.empty() ? state.Free(gpu_) / kMilli : CardCount(state.idle);
  const Total taken = demand_.share.whole() ? demand_.cards : opens;
  const Total cpu = state.Free(cpu_);
  const Total strands = stranded(idle - taken, cpu - AmountOf(demand_.resources, kCpu)) - stranded(idle, cpu);

  const std::int64_t breaks = seat.choice.severed >= Link::kNvLink ? 1 : 0;
  const std::int64_t left = Saturate(std::clamp<Total>(idle - taken, 0, kMaxCards));
  return (opens << 32) + (Saturate(std::clamp<Total>(strands, 0, kMaxCards)) << 16) + (breaks << 8) + left + 1;
}

Allocation SeatFinder::Allocate(const Seat& seat) const {
  const Node& node = *seat.state->node;
  Allocation allocation{.node = node.name, .resources = demand_.resources};
  if (node.cards.empty() && demand_.cards > 0) allocation.resources[kGpu] = Saturate(Total{demand_.cards} * kMilli);
  for (const int index : CardIndexes(seat.choice.cards)) {
    const Card& card = node.cards[index];
    allocation.cards.push_back(
        {index, card.uuid, demand_.share.whole() ? Bytes{} : demand_.share.BytesOf(card.memory)});
  }
  return allocation;
}

NanoGpu SeatFinder::ChargeFor(const Seat& seat) const {
  if (demand_.share.memory.value == 0) return {Saturate(Total{demand_.cards} * demand_.share.ChargeOn({}).value)};
  NanoGpu charge;
  for (const int index : CardIndexes(seat.choice.cards)) {
    charge.value += demand_.share.ChargeOn(seat.state->node->cards[index].memory).value;
  }
  return charge;
}

}  // namespace berth
