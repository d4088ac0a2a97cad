#include "model/workload.h"

#include <algorithm>
#include <array>

namespace berth::inline model {

bool MatchesTerm(const NodeTerm& term, const Node& node) {
  if (term.labels.empty() && term.fields.empty()) return false;
  return Matches(term.labels, node.labels) &&
         (term.fields.empty() || Matches(term.fields, {{"metadata.name", node.name}}));
}

bool MatchesAny(const std::vector<NodeTerm>& terms, const Node& node) {
  return std::ranges::any_of(terms, [&](const NodeTerm& term) { return MatchesTerm(term, node); });
}

Bytes Share::BytesOf(Bytes card) const {
  if (fraction.value > 0) return {std::max<std::int64_t>(Scale(card.value, fraction.value, kMilli), 1)};
  return whole() ? card : memory;
}

NanoGpu Share::ChargeOn(Bytes card) const {
  const std::int64_t one_card = ToQuotaUnits(kGpu, kMilli);
  if (memory.value == 0) return {whole() ? one_card : ToQuotaUnits(kGpu, fraction.value)};
  if (memory >= card) return {one_card};
  // Rounded down, so that the shares which fill one card also fit a quota of one card.
  return {Saturate(Total{memory.value} * one_card / card.value)};
}

bool Demand::WantsParts() const {
  return std::ranges::any_of(resources, [](const auto& entry) { return IsPartResource(entry.first); });
}

HeldCard HoldPart(const Node& node, int card, int part, std::uint32_t user) {
  const CardPart& held = node.cards[card].parts[part];
  return {card, node.cards[card].uuid, held.replica_memory(), held.portion, held.portion.mps ? user : 0};
}

std::string_view ReasonName(Reason reason) {
  constexpr std::array<std::string_view, 12> kNames{"Invalid",        "Held",       "Dependency", "Budget",
                                                    "GangIncomplete", "Preempting", "NeverFits",  "Quota",
                                                    "Provisioning",   "Topology",   "Capacity",   "Order"};
  return kNames[static_cast<size_t>(reason)];
}

std::vector<int> Allocation::CardIndexes() const {
  std::vector<int> indexes;
  indexes.reserve(cards.size());
  for (const HeldCard& card : cards) {
    if (std::ranges::count(indexes, card.index) == 0) indexes.push_back(card.index);
  }
  return indexes;
}

}  // namespace berth::inline model
