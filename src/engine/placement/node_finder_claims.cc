// The NodeFinder's part for pods that get devices through DRA: by their claims, or for their extended resources.
#include <algorithm>

#include "engine/placement/node_finder.h"

namespace berth::engine {

bool NodeFinder::NeedsExtendedClaim(const NodeState& state) const {
  const auto is_by_claims = [&](const auto& amount) { return state.devices.IsByClaims(amount.first); };
  return !state.devices.counted.empty() && !(demand().claims && demand().claims->is_settled) &&
         (std::ranges::any_of(shape_->amounts, is_by_claims) || std::ranges::any_of(shape_->counted, is_by_claims));
}

std::optional<std::vector<ClaimNeed>> NodeFinder::ClaimsOn(const NodeState& state) const {
  std::vector<ClaimNeed> needs = demand().claims ? demand().claims->claims : std::vector<ClaimNeed>{};
  if (!NeedsExtendedClaim(state)) return needs;
  ClaimSpec spec;
  for (const auto& [resource, request] : state.node->devices->resources) {
    const std::int64_t count = resource == kGpu ? demand().cards : AmountOf(demand().resources, resource) / kMilli;
    if (count == 0) continue;
    if (!request || (resource == kGpu && !demand().share.whole())) return std::nullopt;
    spec.requests.push_back({*request});
    spec.requests.back().front().count = count;
  }
  needs.push_back({{.is_extended = true}, std::make_shared<const ClaimSpec>(std::move(spec))});
  return needs;
}

std::optional<DeviceChoice> NodeFinder::ChooseClaims(NodeId node, CardSet cards, NanoGpu budget) const {
  const NodeState& state = placer_->fleet.at(node);
  const auto needs = ClaimsOn(state);
  if (!needs) return std::nullopt;
  // Which GPUs a device plugin will give is known only for whole cards, on a node whose cards berth knows.
  const auto is_by_plugin = [&](const DeviceState::Counted& each) {
    return !each.by_claims && (each.resource == kGpu ? demand().cards > 0 : demand().resources.contains(each.resource));
  };
  if (std::ranges::any_of(state.devices.counted, is_by_plugin)) cards = ~CardSet{0};
  if (NeedsParts(state)) cards |= state.parted;
  if (budget.value != kSaturated)
    budget.value -= ChargeFor(*state.node, {.cards = state.cards.empty() ? 0 : cards}).value;
  return ChooseDevices(placer_->fleet, node, *needs,
                       {demand().link, demand().networked, cards, budget.value, &demand().rules.gpu_models});
}

std::optional<NodeFinder::Offer> NodeFinder::WeighClaims(NodeId node, const Group& group, NanoGpu budget,
                                                         Offer offer) const {
  auto choice = ChooseClaims(node, offer.cards, budget);
  if (!choice) return std::nullopt;
  if (choice->gpus.cards != 0 && offer.cards == 0) {
    Ask ask = shape_->ask;
    ask.cards = std::min(choice->opened, group.room.idle);
    offer.grade = {-static_cast<int>(std::min(choice->gpus.weakest, Link::kNvLink)),
                   placer_->packer->Loss(group, ask, {0, ask.cards, choice->gpus.severed})};
  }
  if (choice->has_parts) offer.grade.cost += static_cast<double>(choice->opened);
  offer.grade.tier += kTiersOfAlternative * choice->alternatives;
  offer.claims = std::move(choice->claims);
  return offer;
}

}  // namespace berth::engine
