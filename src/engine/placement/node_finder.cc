#include "engine/placement/node_finder.h"

#include <algorithm>
#include <tuple>

#include "engine/placement/node_rules.h"

namespace berth::engine {

// Tracks the best of the nodes passed to Enter().
class NodeFinder::Comparison {
 public:
  Comparison(const NodeFinder& finder, NanoGpu budget, bool packs = true)
      : finder_(finder), budget_(budget), packs_(packs) {}

  void Enter(const Graded& node, std::int64_t preference, PoolId pool) {
    const double markup = node.grade.cost > 0 ? finder_.placer_->packer->Markup(pool) : 0;
    constexpr int kTiers = kTiersOfAlternative * kMaxAlternativeRank;
    const Rank rank(kTiers * static_cast<int>(ModelRankIn(preference)) + node.grade.tier, -preference,
                    packs_ ? node.grade.cost * (1 + markup) : 0, node.order);
    if (!best_ || rank < *best_) best_ = rank;
  }

  void Enter(NodeId node, std::int64_t preference) {
    const NodeIndex& index = finder_.placer_->index;
    const Group& group = index.GroupOf(node);
    if (const auto offer = finder_.Weigh(node, group, budget_))
      Enter({offer->grade, index.OrderOf(node)}, preference, group.pool);
  }

  std::optional<NodeAssignment> WinnerOfAllGroups(const std::optional<PodAffinityFilter>& affinity_filter) {
    const Reach& allowed = finder_.reach();
    const NodeIndex& index = finder_.placer_->index;
    const auto is_open = [&](NodeId node) { return !affinity_filter || affinity_filter->Obstacle(node).empty(); };
    for (const auto& [node, preference] : allowed.nodes) {
      if (is_open(node)) Enter(node, preference);
    }
    for (const auto& [pool, preference] : allowed.pools) {
      for (GroupId id = index.pools()[pool].newest; id != kNoGroup; id = index.group(id).older) {
        const Group& group = index.group(id);
        const auto first = group.room.MayHold(finder_.shape_->ask)
                               ? std::ranges::find_if(group.members, is_open, NodeOf)
                               : group.members.end();
        if (first != group.members.end()) Enter(NodeOf(*first), preference);
      }
    }
    return Winner();
  }

  [[nodiscard]] std::optional<NodeAssignment> Winner() const {
    if (!best_) return std::nullopt;
    const NodeId node = NodeOf(std::get<3>(*best_));
    auto offer = finder_.Weigh(node, finder_.placer_->index.GroupOf(node), budget_);
    return offer ? std::optional(NodeAssignment{node, offer->cards, std::move(offer->parts), std::move(offer->claims)})
                 : std::nullopt;
  }

 private:
  using Rank = std::tuple<int, std::int64_t, double, NodeOrder>;

  const NodeFinder& finder_;
  NanoGpu budget_;
  bool packs_;
  std::optional<Rank> best_;
};

const Reach& NodeFinder::reach() const {
  placer_->index.Resolve(*reach_);
  placer_->packer->Prepare();
  placer_->index.Resolve(*reach_);  // The packer's own rules may have split pools.
  placer_->index.Refresh();
  return *reach_;
}

std::optional<Graded> NodeFinder::BestIn(PoolId pool) const {
  const auto measure = [&](const Group& group) -> std::optional<Grade> {
    if (!group.room.MayHold(shape_->ask)) return std::nullopt;
    const auto offer = Weigh(NodeOf(group.first), group, {kSaturated});
    return offer ? std::optional(offer->grade) : std::nullopt;
  };
  return shape_->ranking.Best(placer_->index, pool, placer_->packer->version(), measure);
}

std::optional<PodAffinityFilter> NodeFinder::affinity_filter() const {
  if (!pod_class_) return std::nullopt;
  PodAffinityFilter found(placer_->fleet, placer_->affinity_index, *pod_class_, rules());
  return found.restricts() ? std::optional(std::move(found)) : std::nullopt;
}

bool NodeFinder::HasNode() const {
  if (shares_claims()) return Find().has_value();
  const Reach& allowed = reach();
  const bool has_room =
      std::ranges::any_of(allowed.pools, [&](const Reach::Part& pool) { return BestIn(pool.id).has_value(); }) ||
      std::ranges::any_of(allowed.nodes, [&](const Reach::Part& node) { return HasRoomOn(node.id); });
  return has_room && (!pod_class_ || Find());
}

std::optional<NodeAssignment> NodeFinder::Find(NanoGpu budget) const {
  if (shares_claims()) return FindByScan(budget);
  if (const auto others = affinity_filter()) return Comparison(*this, budget).WinnerOfAllGroups(others);
  const Reach& allowed = reach();
  Comparison comparison(*this, {kSaturated});
  for (const auto& [node, preference] : allowed.nodes) comparison.Enter(node, preference);
  for (const auto& [pool, preference] : allowed.pools) {
    if (const auto best = BestIn(pool)) comparison.Enter(*best, preference, pool);
  }
  auto assignment = comparison.Winner();
  if (!assignment || !(demand().priced_by_card() || demand().claims)) return assignment;
  if (ChargeFor(*placer_->fleet.at(assignment->node).node, *assignment) <= budget) return assignment;

  return Comparison(*this, budget).WinnerOfAllGroups(std::nullopt);
}

std::optional<NodeAssignment> NodeFinder::FindFirst(NanoGpu budget) const {
  return shares_claims() ? FindByScan(budget) : Comparison(*this, budget, false).WinnerOfAllGroups(affinity_filter());
}

std::optional<NodeAssignment> NodeFinder::FindAmong(std::span<const NodeId> nodes, NanoGpu budget) const {
  const Reach& allowed = reach();
  const auto others = affinity_filter();
  Comparison comparison(*this, budget);
  for (const NodeId node : nodes) {
    const auto preference = placer_->index.PreferenceFor(allowed, node);
    if (preference && (!others || others->Obstacle(node).empty())) comparison.Enter(node, *preference);
  }
  return comparison.Winner();
}

std::optional<std::int64_t> NodeFinder::CountFitsOn(NodeId node) const {
  const NodeState& state = placer_->fleet.at(node);
  if (!HasRoomOn(node)) return 0;
  if (!TakesUnknownCards() || (!state.cards.empty() && NeedsParts(state)) || UsesClaims(state)) return std::nullopt;
  Total assignments =
      state.cards.empty() || demand().cards == 0 ? kSaturated : CardCount(CardsWithRoom(state)) / demand().cards;
  const auto divide = [&](const auto& amounts) {
    for (const auto& [resource, amount] : amounts)
      assignments = std::min(assignments, state.Free(resource) / std::max<std::int64_t>(amount, 1));
  };
  divide(shape_->amounts);
  if (state.cards.empty()) divide(shape_->counted);
  return Saturate(assignments);
}

std::optional<NodeAssignment> NodeFinder::FindByScan(NanoGpu budget) const {
  const NodeRules& allowed = reach().rules;
  Comparison comparison(*this, budget);
  for (NodeId id = 0; id < placer_->fleet.id_count(); ++id) {
    const auto& node = placer_->fleet.at(id).node;
    if (node && Allows(allowed, *node) && (!pod_class_ || FitsOn(id))) comparison.Enter(id, Preference(allowed, *node));
  }
  return comparison.Winner();
}

std::int64_t NodeFinder::AmountAsked(ResourceId resource) const {
  const auto found = std::ranges::find(shape_->amounts, resource, &std::pair<ResourceId, std::int64_t>::first);
  return found == shape_->amounts.end() ? 0 : found->second;
}

bool NodeFinder::HasAmounts(const NodeState& state) const {
  const auto is_free = [&](const auto& amount) {
    return amount.second <= state.Free(amount.first) || state.devices.IsByClaims(amount.first);
  };
  return std::ranges::all_of(shape_->amounts, is_free) &&
         (!state.cards.empty() || ((demand().cards == 0 || TakesUnknownCards() || state.devices.IsByClaims(kGpuId)) &&
                                   std::ranges::all_of(shape_->counted, is_free)));
}

bool NodeFinder::FitsOn(NodeId node) const {
  if (!HasRoomOn(node)) return false;
  const auto others = affinity_filter();
  return !others || others->Obstacle(node).empty();
}

bool NodeFinder::HasRoomOn(NodeId node) const {
  const NodeState& state = placer_->fleet.at(node);
  if (!HasAmounts(state)) return false;
  std::optional<CardChoice> choice = CardChoice{};
  if (!state.cards.empty()) {
    if (NeedsParts(state) && !ChooseParts(state, demand(), AsksOf(state))) return false;
    if (demand().cards > 0 && !TakesPartsAsGpus(state)) choice = ChooseCards(state, CardsWithRoom(state));
  }
  return choice && (!UsesClaims(state) || ChooseClaims(node, choice->cards));
}

std::vector<PartAsk> NodeFinder::AsksOf(const NodeState& state) const {
  std::vector<PartAsk> asks = shape_->parts;
  if (TakesPartsAsGpus(state)) asks.push_back({demand().share.whole() ? kGpu : "", demand().cards});
  return asks;
}

CardSet NodeFinder::CardsWithRoom(const NodeState& state, NanoGpu budget) const {
  const Share& share = demand().share;
  const auto of_one_model = [&, &models = demand().rules.gpu_models](CardSet cards) {
    return models.empty() ? cards : CardsOfOneModel(models, *state.node, cards, demand().cards);
  };
  if (share.whole()) return of_one_model(state.idle);
  if (user_of_share() != 0 && !state.node->no_mps.empty()) return 0;
  CardSet roomy = 0;
  Bytes memory{-1};
  Bytes bytes;
  for (CardSet left = state.idle | state.opened; left != 0; left = WithoutFirstCard(left)) {
    const int card = FirstCard(left);
    if (memory != state.cards[card].memory) bytes = share.BytesOf(memory = state.cards[card].memory);
    if (bytes.value > state.FreeBytes(card) || !state.Admits(card, user_of_share()) ||
        !state.AdmitsSuspect(card, demand().suspect))
      continue;
    if (budget.value == kSaturated || Total{share.ChargeOn(memory).value} * demand().cards <= budget.value)
      roomy |= CardBit(card);
  }
  return of_one_model(roomy);
}

// Shares go to cards that are shared already, so that the others stay whole.
std::optional<CardChoice> NodeFinder::ChooseCards(const NodeState& state, CardSet roomy) const {
  if (CardCount(roomy) < demand().cards) return std::nullopt;
  const auto count = static_cast<int>(demand().cards);
  const auto any = state.chooser->Choose(roomy, count, demand().link, demand().networked);
  if ((roomy & state.opened) == 0) return any;
  const auto shared = state.chooser->Choose(roomy & state.opened, count, demand().link, demand().networked);
  return shared && any && shared->weakest >= any->weakest ? shared : any;
}

std::optional<NodeFinder::Offer> NodeFinder::Weigh(NodeId node, const Group& group, NanoGpu budget) const {
  const NodeState& state = placer_->fleet.at(node);
  const bool room_tells = shape_->plain && !state.cards.empty();
  if (room_tells ? !group.room.MayHold(shape_->ask) || group.room.pods < shape_->pods : !HasAmounts(state))
    return std::nullopt;
  const auto weigh = [&] {
    return !state.cards.empty() && NeedsParts(state) ? WeighParts(state, group, budget)
                                                     : WeighCards(state, group, budget);
  };
  if ((room_tells && !demand().claims) || !UsesClaims(state)) return weigh();
  auto offer = weigh();
  return offer ? WeighClaims(node, group, budget, std::move(*offer)) : std::nullopt;
}

std::optional<NodeFinder::Offer> NodeFinder::WeighParts(const NodeState& state, const Group& group,
                                                        NanoGpu budget) const {
  auto choice = ChooseParts(state, demand(), AsksOf(state), {budget});
  if (!choice) return std::nullopt;
  auto offer = demand().cards > 0 && !TakesPartsAsGpus(state) ? WeighCards(state, group, budget) : Offer{};
  if (!offer) return std::nullopt;
  // A request for a whole GPU gets a slot or MIG instance only if no whole card is free.
  constexpr int kBelowWholeCards = 16;
  if (TakesPartsAsGpus(state))
    offer->grade.tier = kBelowWholeCards - static_cast<int>(std::min(choice->weakest, Link::kNvLink));
  offer->grade.cost += choice->cost;
  offer->parts = std::move(choice->parts);
  return offer;
}

std::optional<NodeFinder::Offer> NodeFinder::WeighCards(const NodeState& state, const Group& group,
                                                        NanoGpu budget) const {
  const Packer& packer = *placer_->packer;
  if (demand().cards == 0 || state.cards.empty())
    return Offer{{0, packer.Loss(group, shape_->ask, {.idle = std::min(demand().cards, group.room.idle)})}};

  const CardSet roomy = CardsWithRoom(state, budget);
  if (roomy == 0) return std::nullopt;
  if (demand().cards == 1 && !demand().share.whole()) return WeighOneShare(state, group, roomy);
  const auto choice = ChooseCards(state, roomy);
  if (!choice) return std::nullopt;
  const Take take{choice->cards & state.opened, CardCount(choice->cards & state.idle), choice->severed};
  // Between nodes, all NVLink counts rank alike: more links mean a costlier GPU model, which a pod must ask for.
  const int tier = -static_cast<int>(std::min(choice->weakest, Link::kNvLink));
  return Offer{{tier, packer.Loss(group, shape_->ask, take)}, choice->cards};
}

// Picks the card for a one-card share: the lowest packing loss, and among equals the fullest card.
NodeFinder::Offer NodeFinder::WeighOneShare(const NodeState& state, const Group& group, CardSet roomy) const {
  std::tuple<double, int, CardSet> best{std::numeric_limits<double>::infinity(), 0, 0};
  const auto consider = [&](CardSet card, int milli, const Take& take) {
    best = std::min(best, {placer_->packer->Loss(group, shape_->ask, take), milli, card});
  };
  for (const Room::Rest& rest : group.room.rests) {
    if ((roomy & CardBit(rest.card)) != 0) consider(CardBit(rest.card), rest.milli, {CardBit(rest.card)});
  }
  if (const auto choice = state.chooser->Choose(roomy & state.idle, 1, Link::kSystem))
    consider(choice->cards, kMilli, {0, 1, choice->severed});
  return {{0, std::get<double>(best)}, std::get<CardSet>(best)};
}

Footprint NodeFinder::FootprintOf(const NodeAssignment& assignment) const {
  const Node& node = *placer_->fleet.at(assignment.node).node;
  Footprint footprint{.node = assignment.node, .amounts = shape_->amounts, .pod_class = pod_class_};
  if (node.cards.empty()) std::ranges::copy(shape_->counted, std::back_inserter(footprint.amounts));
  if (!assignment.claims.empty()) {
    footprint.claims = assignment.claims;
    const DeviceState& devices = placer_->fleet.at(assignment.node).devices;
    std::erase_if(footprint.amounts, [&](const auto& amount) { return devices.IsByClaims(amount.first); });
  }
  footprint.cards.reserve(CardCount(assignment.cards));
  for (CardSet left = assignment.cards; left != 0; left = WithoutFirstCard(left)) {
    footprint.cards.push_back({FirstCard(left), CardFootprint::kPlain,
                               demand().share.BytesOf(node.cards[FirstCard(left)].memory), user_of_share(),
                               suspect_of_share()});
  }
  for (const auto [card, index] : assignment.parts) {
    const CardPart& part = node.cards[card].parts[index];
    footprint.cards.push_back(
        {card, index, part.replica_memory(), part.portion.mps ? demand().user : 0, demand().suspect});
  }
  return footprint;
}

Allocation NodeFinder::Allocate(const Node& node, const NodeAssignment& assignment) const {
  const Demand& asked = demand();
  Allocation allocation{.node = node.name, .resources = asked.resources};
  if (node.cards.empty() && asked.cards > 0) allocation.resources[kGpu] = Saturate(Total{asked.cards} * kMilli);
  for (size_t i = 0; i < shape_->parts.size() && !node.cards.empty(); ++i)
    allocation.resources.erase(shape_->parts[i].resource);
  allocation.claims = assignment.claims;
  if (asked.claims && asked.claims->in_compute_domain) allocation.resources[kPods] += kMilli;
  if (node.devices && std::ranges::any_of(assignment.claims, &HeldClaim::is_extended))
    std::erase_if(allocation.resources,
                  [&](const auto& entry) { return node.devices->resources.contains(entry.first); });
  allocation.cards.reserve(CardCount(assignment.cards));
  for (CardSet left = assignment.cards; left != 0; left = WithoutFirstCard(left)) {
    const Card& card = node.cards[FirstCard(left)];
    allocation.cards.push_back({FirstCard(left),
                                card.uuid,
                                asked.share.whole() ? Bytes{} : asked.share.BytesOf(card.memory),
                                {.mps = user_of_share() != 0},
                                user_of_share(),
                                suspect_of_share()});
  }
  for (const auto [card, index] : assignment.parts) {
    allocation.cards.push_back(HoldPart(node, card, index, asked.user));
    allocation.cards.back().suspect = asked.suspect;
    if (!asked.share.whole()) allocation.cards.back().portion.resource.clear();
  }
  return allocation;
}

NanoGpu NodeFinder::ChargeFor(const Node& node, const NodeAssignment& assignment) const {
  const Share& share = demand().share;
  NanoGpu charge;
  for (const HeldClaim& claim : assignment.claims) charge.value += claim.name.empty() ? claim.ChargeTo(kGpu) : 0;
  if (!demand().priced_by_card()) return {Saturate(Total{demand().cards} * share.ChargeOn({}).value + charge.value)};
  for (const int card : CardIndexes(assignment.cards)) charge.value += share.ChargeOn(node.cards[card].memory).value;
  for (const auto [card, part] : assignment.parts)
    charge.value += ChargeOf(node.cards[card], node.cards[card].parts[part]).value;
  return charge;
}

}  // namespace berth::engine
