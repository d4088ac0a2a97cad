#include "engine/adoption.h"

#include <algorithm>

#include "engine/placement/node_finder.h"
#include "engine/quota/routing.h"

namespace berth::engine {
namespace {

CardSet NamedCards(const FoundPod& pod, const NodeState& state) {
  CardSet cards = 0;
  for (const int index : pod.cards) {
    if (index >= 0 && index < std::ssize(state.cards)) cards |= CardBit(index);
  }
  return cards;
}

CardSet InferCards(const FoundPod& pod, const NodeState& state, const NodeFinder& finder) {
  CardSet cards = NamedCards(pod, state);
  const CardSet roomy = finder.CardsWithRoom(state) & ~cards;
  for (const CardSet offered : {roomy & state.opened, roomy & state.idle}) {
    const auto count =
        static_cast<int>(std::min<std::int64_t>(pod.demand->cards - CardCount(cards), CardCount(offered)));
    const auto choice = count > 0 ? state.chooser->Choose(offered, count, Link::kSystem) : std::nullopt;
    if (choice) cards |= choice->cards;
  }
  return cards;
}

NodeAssignment InferAssignment(const FoundPod& pod, const NodeState& state, const NodeFinder& finder) {
  const std::vector<PartAsk> asks = finder.AsksOf(state);
  const CardSet named = NamedCards(pod, state);
  const auto parts =
      asks.empty() ? std::nullopt : ChooseParts(state, *pod.demand, asks, {.cards = named != 0 ? named : ~named});
  // If no slots or MIG instances fit, the pod is taken to hold its named cards from before they were split.
  if (!parts) return {.cards = InferCards(pod, state, finder)};
  return {.cards = pod.demand->cards == 0 || finder.TakesPartsAsGpus(state)
                       ? 0
                       : InferCards(pod, state, finder) & ~state.parted,
          .parts = parts->parts};
}

// A claim that is not known to be allocated is taken to have the devices that it would get now.
std::vector<HeldClaim> InferClaims(const Fleet& fleet, const NodeState& state, const NodeFinder& finder,
                                   CardSet cards) {
  const NodeId node = fleet.IdOfNode(state.node->name);
  if (auto choice = node != kNoNode ? finder.ChooseClaims(node, cards) : std::nullopt) return std::move(choice->claims);
  std::vector<HeldClaim> claims;
  for (size_t i = 0; finder.demand().claims && i < finder.demand().claims->claims.size(); ++i)
    claims.push_back(finder.demand().claims->claims[i].claim);
  return claims;
}

NodeAssignment AssignmentOf(const Footprint& footprint) {
  NodeAssignment assignment;
  for (const CardFootprint& print : footprint.cards) {
    if (print.part >= 0) {
      assignment.parts.push_back({print.card, print.part});
    } else {
      assignment.cards |= CardBit(print.card);
    }
  }
  return assignment;
}

}  // namespace

Allocation InferAllocation(const FoundPod& pod, ClusterState& cluster) {
  Placer& placer = cluster.placer;
  const Policy& policy = cluster.policy;
  const NodeState absent{.node = std::make_shared<const Node>(Node{.name = pod.node})};
  const NodeState* found = placer.fleet.Find(pod.node);
  const NodeState& state = found != nullptr ? *found : absent;
  const NodeFinder finder(placer, *pod.demand);
  const Footprint stated = placer.fleet.FootprintOf({.node = pod.node, .cards = pod.held});
  NodeAssignment assignment = stated.cards.empty() ? InferAssignment(pod, state, finder) : AssignmentOf(stated);
  if (finder.UsesClaims(state)) assignment.claims = InferClaims(placer.fleet, state, finder, assignment.cards);
  Allocation allocation = finder.Allocate(*state.node, assignment);
  if (!stated.cards.empty()) allocation.cards = pod.held;

  const ClusterQueue* queue = FindRoute(policy, pod.of.ns, pod.of.queue).queue;
  if (queue == nullptr || pod.outside_queues) return allocation;
  allocation.queue = queue->name;
  for (const ResourceGroup& group : queue->groups) {
    if (group.flavors.empty()) continue;
    const auto charges_in = [&](const FlavorQuota& quota) {
      std::vector<Charge> charges;
      for (const std::string& resource : group.covered) {
        std::int64_t amount =
            resource == kGpu
                ? finder.ChargeFor(*state.node, {.cards = assignment.cards, .parts = assignment.parts}).value
                : AmountOf(pod.demand->resources, resource);
        for (const HeldClaim& claim : assignment.claims) amount = Saturate(Total{amount} + claim.ChargeTo(resource));
        if (amount > 0) charges.push_back({quota.flavor, resource, amount});
      }
      return charges;
    };
    const auto misfit = [&](const FlavorQuota& quota) {
      const auto flavor = policy.flavors.find(quota.flavor);
      if (flavor == policy.flavors.end() || !Matches(SelectorOf(flavor->second.node_labels), state.node->labels))
        return 2;
      return cluster.ledger.HasRoom(DebitsOf(cluster.tree, {.queue = queue->name, .charges = charges_in(quota)}), 1)
                 ? 0
                 : 1;
    };
    std::ranges::copy(charges_in(*std::ranges::min_element(group.flavors, {}, misfit)),
                      std::back_inserter(allocation.charges));
  }
  return allocation;
}

}  // namespace berth::engine
