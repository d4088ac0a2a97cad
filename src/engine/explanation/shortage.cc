#include "engine/explanation/shortage.h"

#include <algorithm>

#include "engine/placement/node_rules.h"
#include "engine/placement/seat.h"

namespace berth {
namespace {

using Nodes = std::vector<const NodeState*>;

std::string DescribeCards(const Demand& demand) {
  std::string cards = demand.cards >= kSaturated / kMilli ? "countless GPUs" : Count(demand.cards, "GPU");
  if (!demand.share.whole()) {
    const std::string part = demand.share.memory.value > 0 ? FormatAmount(kMemory, demand.share.memory.value)
                                                           : FormatAmount(kGpu, demand.share.fraction.value);
    cards = demand.cards == 1 ? part + " of a GPU" : fmt::format("{} of each of {}", part, cards);
  }
  if (demand.cards < 2 || demand.link == Link::kSystem) return cards;
  return cards + (demand.link == Link::kNvLink ? " joined by NVLink" : " on one NUMA node");
}

std::string DescribeDemand(const Demand& demand) {
  Strings parts;
  if (demand.cards > 0) parts.push_back(DescribeCards(demand));
  for (const auto& [resource, amount] : demand.resources) {
    if (resource != kPods) parts.push_back(DescribeAmount(resource, amount));
  }
  return parts.empty() ? "a pod slot" : Join(parts, ", ");
}

std::string DescribeShutOut(const NodeRules& rules, const Fleet& fleet) {
  if (fleet.nodes().empty()) return "there are no nodes; on a simulated server, apply a SimulatedNode";
  std::map<std::string, std::int64_t> causes;
  for (const NodeState& state : fleet.nodes()) ++causes[WhyShutOut(rules, *state.node)];
  Strings parts;
  for (const auto& [cause, nodes] : causes) {
    if (parts.size() < 4)
      parts.push_back(fmt::format("{} {} ruled out by {}", Count(nodes, "node"), nodes == 1 ? "is" : "are", cause));
  }
  return "no node takes it: " + Join(parts, ", ");
}

// How much of something the nodes offer.
struct Supply {
  Total sum = 0;
  Total most = 0;
  const NodeState* where = nullptr;
};

template <class Measure>
Supply Survey(const Nodes& nodes, Measure measure) {
  Supply supply;
  for (const NodeState* state : nodes) {
    const Total amount = std::max<Total>(measure(*state), 0);
    supply.sum += amount;
    if (supply.where == nullptr || amount > supply.most) supply = {supply.sum, amount, state};
  }
  return supply;
}

std::string DescribeSupply(const std::string& resource, const Supply& supply, Tense tense) {
  const std::string most = FormatAmount(resource, Saturate(supply.most));
  const std::string& where = supply.where->node->name;
  if (supply.most == 0) return tense == Tense::kEver ? "no node has any" : "none is free";
  if (tense == Tense::kEver) return fmt::format("the most that a node has is {} ({})", most, where);
  const char* verb = supply.sum == kMilli || CountsBytes(resource) ? "is" : "are";
  if (supply.sum == supply.most) return fmt::format("only {} {} free ({})", most, verb, where);
  return fmt::format("{} {} free, but at most {} on any one ({})", FormatAmount(resource, Saturate(supply.sum)), verb,
                     most, where);
}

std::string DescribeShareSupply(const Demand& demand, const Nodes& nodes, Tense tense) {
  const bool by_memory = demand.share.memory.value > 0;
  const Supply supply = Survey(nodes, [&](const NodeState& state) {
    Total most = 0;
    for (const int card : CardIndexes(state.idle | state.opened)) {
      const Total free = state.FreeBytes(card);
      most =
          std::max(most, by_memory ? free : free * kMilli / std::max<Total>(state.node->cards[card].memory.value, 1));
    }
    return most;
  });
  if (supply.most == 0) return tense == Tense::kEver ? "no node has a GPU that berth can share" : "none has room";
  return fmt::format("the most {} is {} ({})", tense == Tense::kEver ? "that a GPU has" : "free on one",
                     FormatAmount(by_memory ? kMemory : kGpu, Saturate(supply.most)), supply.where->node->name);
}

std::string DescribeWithheldCards(const Nodes& nodes) {
  Strings notes;
  for (const NodeState* state : nodes) {
    for (size_t i = 0; i < state->cards.size() && notes.size() < 3; ++i) {
      const Card& card = state->node->cards[i];
      if (card.usable()) continue;
      const std::string cause = card.outside.empty() ? "is unusable: " + card.fault
                                                     : fmt::format("is used outside berth by {} (pid {})",
                                                                   card.outside[0].command, card.outside[0].pid);
      notes.push_back(fmt::format("; GPU {} of {} {}", i, state->node->name, cause));
    }
  }
  return Join(notes, "");
}

// Why no node has the cards for even one pod; empty if some node has.
std::string DescribeCardShortage(const Demand& demand, const Nodes& nodes, Fleet& fleet, Tense tense) {
  const SeatFinder finder(fleet, demand);
  const ResourceId gpu = fleet.IdOf(kGpu);
  const Supply supply = Survey(nodes, [&](const NodeState& state) -> Total {
    if (state.cards.empty()) return finder.TakesUnknownCards() ? state.Free(gpu) : 0;
    return Total{CardCount(finder.CardsWithRoom(state))} * kMilli;
  });
  std::string offer;
  if (supply.most < Total{demand.cards} * kMilli) {
    const bool no_share_fits = supply.most == 0 && !demand.share.whole();
    offer = no_share_fits ? DescribeShareSupply(demand, nodes, tense) : DescribeSupply(kGpu, supply, tense);
    if (supply.most == 0 && demand.link != Link::kSystem && tense == Tense::kEver) offer += " whose links berth knows";
  } else if (demand.link != Link::kSystem && std::ranges::none_of(nodes, [&](const NodeState* state) {
               return state->chooser->Choose(finder.CardsWithRoom(*state), static_cast<int>(demand.cards), demand.link)
                   .has_value();
             })) {
    offer = tense == Tense::kEver ? "no node has its GPUs joined so"
                                  : fmt::format("{} are free on {}, but not joined so", Saturate(supply.most / kMilli),
                                                supply.where->node->name);
  } else {
    return "";
  }
  return fmt::format("it needs {}{}; {}{}", DescribeCards(demand), demand.cards > 1 ? " on one node" : "", offer,
                     DescribeWithheldCards(nodes));
}

// A taint, unlike a selector, is not the submitter's own doing, so they may not know of it.
std::string DescribeTaintedNode(const Demand& demand, const Fleet& fleet) {
  NodeRules tolerant = demand.rules;
  tolerant.tolerations.push_back({.exists = true});
  for (const NodeState& state : fleet.nodes()) {
    const std::string cause = WhyShutOut(demand.rules, *state.node);
    if (cause.empty() || AmountOf(state.node->allocatable, kGpu) / kMilli < demand.cards) continue;
    if (WhyShutOut(tolerant, *state.node).empty())
      return fmt::format("; {} is ruled out by {}", state.node->name, cause);
  }
  return "";
}

std::string DescribeSeats(const SeatShortage& shortage, std::int64_t pods, Fleet& fleet, Tense tense) {
  const Demand& demand = shortage.batch.demand;
  Nodes nodes;
  for (const Candidate& candidate : fleet.Allowed(demand.rules)) nodes.push_back(&fleet.nodes()[candidate.node]);
  if (nodes.empty()) return DescribeShutOut(demand.rules, fleet);
  if (demand.cards > 0) {
    if (std::string cards = DescribeCardShortage(demand, nodes, fleet, tense); !cards.empty()) return cards;
  }
  for (const auto& [resource, amount] : demand.resources) {
    const Supply supply = Survey(nodes, [id = fleet.IdOf(resource)](const NodeState& state) { return state.Free(id); });
    if (supply.most >= amount) continue;
    return fmt::format("it needs {}; {}", DescribeAmount(resource, amount), DescribeSupply(resource, supply, tense));
  }
  if (shortage.seated == 0) {
    return fmt::format("it needs {} on one node; each {}, but not on the same node", DescribeDemand(demand),
                       tense == Tense::kEver ? "exists" : "is free");
  }
  return fmt::format("its {} pods start together, and there is room for {}; the next needs {}{}", pods, shortage.seated,
                     DescribeDemand(demand), DescribeWithheldCards(nodes));
}

}  // namespace

std::string Describe(const QuotaShortage& shortage, const std::string& queue) {
  const auto& [flavor, resource, needed, nominal, used] = shortage;
  if (flavor.empty()) {
    return fmt::format("queue {} has no quota for {}; add it to coveredResources", Quoted(queue), resource);
  }
  const std::string quota = FormatAmount(resource, FromQuotaUnits(resource, nominal));
  return fmt::format("it needs {}; queue {} {} in flavor {}",
                     DescribeAmount(resource, FromQuotaUnits(resource, needed)), Quoted(queue),
                     needed > nominal ? "has a quota of " + quota
                                      : fmt::format("is using {} of its {}",
                                                    FormatAmount(resource, FromQuotaUnits(resource, used)), quota),
                     Quoted(flavor));
}

std::string Describe(const SeatShortage& shortage, std::int64_t pods, Fleet& fleet, Tense tense) {
  const Demand& demand = shortage.batch.demand;
  std::string text = DescribeSeats(shortage, pods, fleet, tense);
  if (!shortage.flavors.empty()) text += " in flavor " + Quoted(Join(shortage.flavors, "+"));
  return fleet.Allowed(demand.rules).empty() ? text : text + DescribeTaintedNode(demand, fleet);
}

}  // namespace berth
