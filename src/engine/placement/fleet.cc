#include "engine/placement/fleet.h"

#include <algorithm>
#include <cassert>

#include "engine/placement/node_rules.h"

namespace berth {
namespace {

Total& FreeSlot(NodeState& state, ResourceId resource) {
  if (state.free.size() <= resource) state.free.resize(resource + 1);
  return state.free[resource];
}

void Classify(NodeState& state, int card) {
  state.idle &= ~CardBit(card);
  state.opened &= ~CardBit(card);
  if (!state.node->cards[card].usable()) return;
  if (state.cards[card].holders == 0) {
    state.idle |= CardBit(card);
  } else if (state.FreeBytes(card) > 0) {
    state.opened |= CardBit(card);
  }
}

}  // namespace

void Fleet::Set(std::shared_ptr<const Node> node) {
  assert(node->cards.size() <= kMaxCards && node->wiring.cards() == std::ssize(node->cards));
  NodeState state{.node = std::move(node)};
  FreeSlot(state, IdOf(kPods)) = kSaturated;  // A node that states no limit has none.
  for (const auto& [resource, amount] : state.node->allocatable) FreeSlot(state, IdOf(resource)) = amount;
  state.cards.resize(state.node->cards.size());
  for (int card = 0; card < std::ssize(state.cards); ++card) Classify(state, card);
  state.chooser = &choosers_.try_emplace(state.node->wiring, state.node->wiring).first->second;

  const auto [entry, is_new] = index_.emplace(state.node->name, nodes_.size());
  if (is_new) nodes_.emplace_back();
  nodes_[entry->second] = std::move(state);
  allowed_.clear();
}

void Fleet::Remove(const std::string& name) {
  const auto removed = index_.extract(name);
  if (removed.empty()) return;
  nodes_.erase(nodes_.begin() + static_cast<std::ptrdiff_t>(removed.mapped()));
  for (auto& [other, index] : index_) index -= index > removed.mapped() ? 1 : 0;
  allowed_.clear();
}

const NodeState* Fleet::Find(const std::string& name) const {
  const auto found = index_.find(name);
  return found == index_.end() ? nullptr : &nodes_[found->second];
}

ResourceId Fleet::IdOf(const std::string& resource) {
  return resource_ids_.try_emplace(resource, resource_ids_.size()).first->second;
}

const std::vector<Candidate>& Fleet::Allowed(const NodeRules& rules) {
  constexpr size_t kMostRemembered = 256;
  if (const auto found = allowed_.find(rules); found != allowed_.end()) return found->second;
  if (allowed_.size() >= kMostRemembered) allowed_.clear();
  std::vector<Candidate>& candidates = allowed_[rules];
  for (size_t i = 0; i < nodes_.size(); ++i) {
    if (WhyShutOut(rules, *nodes_[i].node).empty()) candidates.push_back({i, Preference(rules, *nodes_[i].node)});
  }
  return candidates;
}

void Fleet::Book(const Allocation& allocation, int sign) {
  const auto found = index_.find(allocation.node);
  if (found == index_.end()) return;
  NodeState& state = nodes_[found->second];
  for (const auto& [resource, amount] : allocation.resources) FreeSlot(state, IdOf(resource)) -= Total{amount} * sign;
  const std::vector<Card>& cards = state.node->cards;
  for (const HeldCard& held : allocation.cards) {
    const auto card = std::ranges::find(cards, held.uuid, &Card::uuid);
    if (card == cards.end()) continue;
    const auto index = static_cast<int>(card - cards.begin());
    state.cards[index].booked_bytes += Total{held.share.value > 0 ? held.share.value : card->memory.value} * sign;
    state.cards[index].holders += sign;
    Classify(state, index);
  }
}

}  // namespace berth
