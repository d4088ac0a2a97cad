#include "engine/explanation/shortage.h"

#include <algorithm>

#include "engine/explanation/card_notes.h"
#include "engine/explanation/device_shortage.h"
#include "engine/explanation/free_capacity.h"
#include "engine/placement/node_rules.h"

namespace berth::engine {
namespace {

std::string DescribeCards(const Demand& demand) {
  std::string cards = demand.cards >= kSaturated / kMilli ? "countless GPUs" : Count(demand.cards, "GPU");
  if (!demand.share.whole()) {
    const std::string part = demand.share.memory.value > 0 ? FormatAmount(kMemory, demand.share.memory.value)
                                                           : FormatAmount(kGpu, demand.share.fraction.value);
    cards = demand.cards == 1 ? part + " of a GPU" : fmt::format("{} of each of {}", part, cards);
  }
  if (demand.wants_instance()) cards += demand.cards == 1 ? " as a MIG instance" : " as MIG instances";
  if (demand.isolation == Isolation::kMps && !demand.share.whole()) cards += " under MPS";
  if (demand.cards < 2 || demand.link == Link::kSystem) return cards;
  return cards + (demand.link == Link::kNvLink ? " joined by NVLink" : " on one NUMA node");
}

std::string DescribeDemand(const Demand& demand) {
  Strings parts;
  if (demand.cards > 0) parts.push_back(DescribeCards(demand));
  for (const auto& [resource, amount] : demand.resources) {
    if (resource != kPods) parts.push_back(DescribeAmount(resource, amount));
  }
  if (demand.claims) parts.emplace_back("the devices of its claims");
  return parts.empty() ? "a pod slot" : Join(parts, ", ");
}

std::string DescribeCauses(const std::map<std::string, std::int64_t>& nodes_by_cause) {
  Strings parts;
  for (const auto& [cause, nodes] : nodes_by_cause) {
    if (parts.size() < 4)
      parts.push_back(fmt::format("{} {} ruled out by {}", Count(nodes, "node"), nodes == 1 ? "is" : "are", cause));
  }
  return Join(parts, ", ");
}

std::string DescribeShutOut(const NodeRules& rules, const Fleet& fleet) {
  if (fleet.nodes().empty()) return "there are no nodes; add one, or on a simulated server apply a SimulatedNode";
  std::map<std::string, std::int64_t> causes;
  for (const NodeState* state : fleet.nodes()) ++causes[WhyShutOut(rules, *state->node)];
  return "no node is eligible: " + DescribeCauses(causes);
}

// Empty unless some nodes have room, and constraints between pods rule out all of them.
std::string DescribeAffinityFilter(const NodeFinder& finder) {
  const auto others = finder.affinity_filter();
  const Fleet& fleet = finder.placer().fleet;
  std::map<std::string, std::int64_t> causes;
  for (NodeId id = 0; others && id < fleet.id_count(); ++id) {
    if (fleet.at(id).node && finder.HasRoomOn(id) && Allows(finder.rules(), *fleet.at(id).node))
      ++causes[std::string(others->Obstacle(id))];
  }
  return causes.empty() || causes.contains("") ? "" : "there is room, but " + DescribeCauses(causes);
}

std::string DescribeSupply(const std::string& resource, const FreeCapacity& supply, Tense tense) {
  const std::string most = FormatAmount(resource, Saturate(supply.most));
  const std::string& where = supply.where->name;
  if (supply.most == 0) return tense == Tense::kEver ? "no node has any" : "none is free";
  if (tense == Tense::kEver) return fmt::format("the most that a node has is {} ({})", most, where);
  const char* verb = supply.sum == kMilli || CountsBytes(resource) ? "is" : "are";
  if (supply.sum == supply.most) return fmt::format("only {} {} free ({})", most, verb, where);
  return fmt::format("{} {} free, but at most {} on any one ({})", FormatAmount(resource, Saturate(supply.sum)), verb,
                     most, where);
}

std::string DescribeShareSupply(bool by_memory, const FreeCapacity& supply, Tense tense) {
  if (supply.most == 0) return tense == Tense::kEver ? "no node has a GPU that berth can share" : "none has room";
  return fmt::format("the most {} is {} ({})", tense == Tense::kEver ? "that a GPU has" : "free on one",
                     FormatAmount(by_memory ? kMemory : kGpu, Saturate(supply.most)), supply.where->name);
}

std::string SuggestWholeCards(const Demand& demand, const FreeCapacity& largest) {
  if (demand.share.memory.value == 0 || largest.most == 0) return "";
  const Total cards = (Total{demand.share.memory.value} * demand.cards - 1) / largest.most + 1;
  return fmt::format("; {0} such cards would hold that much, so ask for --gpus {0}", Saturate(cards));
}

bool HasJoinedCards(const NodeFinder& finder) {
  bool any = false;
  ForEachGroup(finder, [&](NodeId node, std::int64_t /*alike*/) {
    const NodeState& state = finder.placer().fleet.at(node);
    any = any ||
          (finder.TakesPartsAsGpus(state) ? ChooseParts(state, finder.demand(), finder.AsksOf(state)).has_value()
                                          : state.chooser
                                                ->Choose(finder.CardsWithRoom(state),
                                                         static_cast<int>(finder.demand().cards), finder.demand().link)
                                                .has_value());
  });
  return any;
}

// Why no node has the cards for even one pod; empty if some node has.
std::string DescribeCardOffer(const NodeFinder& finder, Tense tense) {
  const Demand& demand = finder.demand();
  if (demand.wants_instance() && FreeCapacityOfCards(finder).most == 0) {
    return tense == Tense::kNow ? "none that large is free"
                                : "no node has one that large, or is labelled berth.dev/mig=dynamic and can create one";
  }
  if (!demand.share.whole() && !demand.wants_instance()) {
    const bool by_memory = demand.share.memory.value > 0;
    const FreeCapacity share = FreeCapacityOfShare(finder);
    if (share.most < (by_memory ? demand.share.memory.value : demand.share.fraction.value))
      return DescribeShareSupply(by_memory, share, tense) +
             (tense == Tense::kEver ? SuggestWholeCards(demand, share) : "");
    if (demand.cards == 1 && demand.isolation == Isolation::kPlain && finder.placer().fleet.nodes_with_issues().empty())
      return "";
  }
  const FreeCapacity supply = FreeCapacityOfCards(finder);
  if (supply.most < Total{demand.cards} * kMilli) {
    const bool unknown_links = supply.most == 0 && demand.link != Link::kSystem && tense == Tense::kEver;
    return DescribeSupply(kGpu, supply, tense) + (unknown_links ? " whose links berth knows" : "");
  }
  if (demand.link == Link::kSystem || HasJoinedCards(finder)) return "";
  if (tense == Tense::kEver) return "no node has that many GPUs linked that way";
  return fmt::format("{} are free on {}, but they are not linked that way", Saturate(supply.most / kMilli),
                     supply.where->name);
}

// Names a node that only a taint rules out. Unlike their own selector, submitters may not know of a taint.
std::string DescribeTaintedNode(const NodeFinder& finder) {
  const Placer& placer = finder.placer();
  if (placer.fleet.tainted().empty()) return "";
  NodeRules tolerant = finder.rules();
  tolerant.tolerations.push_back({.exists = true});
  tolerant.ends_by = {};
  std::erase(tolerant.selector, Requirement{kFabricLabel, Operator::kNotIn, {kSlow}});
  const Reach& reach = finder.reach();
  for (const NodeId id : placer.fleet.tainted()) {
    const Node& node = *placer.fleet.at(id).node;
    if (placer.index.Contains(reach, id) || AmountOf(node.allocatable, kGpu) / kMilli < finder.demand().cards) continue;
    if (node.departure.empty() && !node.is_closed ? Allows(tolerant, node) : Selects(tolerant, node))
      return fmt::format("; {} is ruled out by {}", node.name, WhyShutOut(finder.rules(), node));
  }
  return "";
}

std::string DescribeNodeShortage(const NodeFinder& finder, std::int64_t placed, std::int64_t pods, Tense tense) {
  const Demand& demand = finder.demand();
  std::string of_devices = DescribeDeviceShortage(finder, tense);
  if (demand.claims && !of_devices.empty())
    return placed == 0 ? of_devices
                       : fmt::format("its {} pods start together, and there is room for {}; for the next, {}", pods,
                                     placed, of_devices);
  if (const std::string offer = demand.cards > 0 ? DescribeCardOffer(finder, tense) : ""; !offer.empty()) {
    return fmt::format("it needs {}{}; {}{}", DescribeCards(demand), demand.cards > 1 ? " on one node" : "", offer,
                       NoteCards(finder));
  }
  for (const auto& [resource, amount] : demand.resources) {
    const bool is_part = IsPartResource(resource);
    const FreeCapacity supply =
        is_part ? FreeCapacityOfParts(finder, resource) : FreeCapacityOf(finder, finder.placer().fleet.IdOf(resource));
    if (supply.most >= amount) continue;
    return fmt::format("it needs {}; {}{}", DescribeAmount(resource, amount), DescribeSupply(resource, supply, tense),
                       is_part ? NoteCards(finder) : "");
  }
  if (std::string others = DescribeAffinityFilter(finder); !others.empty()) return others;
  if (placed == 0 && !of_devices.empty()) return of_devices;
  if (placed == 0) {
    return fmt::format("it needs {} on one node; each of these {}, but not on the same node", DescribeDemand(demand),
                       tense == Tense::kEver ? "exists" : "is free");
  }
  return fmt::format("its {} pods start together, and there is room for {}; the next needs {}{}{}", pods, placed,
                     DescribeDemand(demand),
                     finder.conflicts_with_itself() ? ", on a node that its affinity, spread and ports allow" : "",
                     NoteCards(finder));
}

std::string DescribeTopologyShortage(const TopologyShortage& topology_shortage, const TopologyRequest& topology_request,
                                     const Fleet& fleet, Tense tense) {
  const auto is_unknown = [&](const std::string& level) {
    return level != kHostnameLabel && level != kFabricLevel &&
           std::ranges::none_of(fleet.nodes(),
                                [&](const NodeState* state) { return state->node->labels.contains(level); });
  };
  const auto name_of = [](const std::string& level) { return level == kHostnameLabel ? "node" : level; };
  if (!topology_request.slices.empty() &&
      (!topology_request.required || topology_shortage.most >= topology_shortage.pods)) {
    Strings needs;
    if (topology_request.required) needs.push_back("all must share one " + name_of(topology_request.level));
    for (const auto& [level, size] : topology_request.slices)
      needs.push_back(fmt::format("each {} must share one {}{}", size, name_of(level),
                                  is_unknown(level) ? ", a label that no node has" : ""));
    return fmt::format("of its {} pods, {}; there is room for {}, but not in such slices", topology_shortage.pods,
                       Join(needs, " and "), topology_shortage.room);
  }
  if (!topology_request.beside.empty())
    return fmt::format("it must share one {} with the rest of its gang, on {}; there is room only elsewhere",
                       name_of(topology_request.level), topology_request.beside);
  const std::string need =
      fmt::format("its {} pods must share one {}", topology_shortage.pods, name_of(topology_request.level));
  if (is_unknown(topology_request.level)) return need + "; no node has that label";
  if (topology_shortage.where == kNoNode || topology_shortage.most >= topology_shortage.pods)
    return need + "; there is room for them, but not in any one";
  const Node& node = *fleet.at(topology_shortage.where).node;
  const auto label = node.labels.find(topology_request.level);
  std::string where = label != node.labels.end() && NamesDomain(label->second) ? label->second : "";
  if (topology_request.level == kFabricLevel) where = RdmaFabricOf(node.labels);
  if (where.empty()) where = node.name + ", whose domain is unknown";
  if (tense == Tense::kEver)
    return fmt::format("{}; the most that one holds is {} ({})", need, topology_shortage.most, where);
  return fmt::format("{}; there is room for {}, but at most {} in any one ({})", need, topology_shortage.room,
                     topology_shortage.most, where);
}

std::string DescribeBorrowing(const QuotaShortage& shortage, const QuotaTree& tree) {
  const Account& account = tree.account(shortage.account);
  if (account.parent == kNone) return "";
  const auto format = [&](Total units) {
    return FormatAmount(account.resource, FromQuotaUnits(account.resource, Saturate(units)));
  };
  const std::string cohort = Quoted(tree.member(tree.account(account.parent).member).name);
  const bool never = shortage.needed > account.ceiling;
  if ((never ? 0 : shortage.used) + shortage.needed > account.subtree + account.borrowing_limit)
    return fmt::format(", and its borrowingLimit is {}", format(account.borrowing_limit));
  if (never)
    return fmt::format(", and can borrow at most {} from cohort {}", format(account.ceiling - account.subtree), cohort);
  const Total own = std::max<Total>(account.subtree - shortage.used, 0);
  const Total available = std::max<Total>(shortage.available, 0);
  if (available < own) {
    const bool reclaims = tree.member(account.member).queue->preemption.reclaim != Victims::kNever;
    return fmt::format(", and others in cohort {} have borrowed {} of the rest{}", cohort, format(own - available),
                       reclaims ? "" : ", which it would take back with preemption.reclaimWithinCohort");
  }
  return fmt::format(", and cohort {} has {} to lend", cohort,
                     available == own ? "no more" : "only " + format(available - own));
}

}  // namespace

std::string Describe(const QuotaShortage& shortage, const QuotaTree& tree) {
  const Account& account = tree.account(shortage.account);
  const auto amount = [&](Total units) { return FromQuotaUnits(account.resource, Saturate(units)); };
  const std::string quota = FormatAmount(account.resource, amount(account.nominal));
  return fmt::format("it needs {}; queue {} {} in flavor {}{}",
                     DescribeAmount(account.resource, amount(shortage.needed)),
                     Quoted(tree.member(account.member).name),
                     shortage.needed > account.ceiling
                         ? "has a quota of " + quota
                         : fmt::format("is using {}{} {}", FormatAmount(account.resource, amount(shortage.used)),
                                       shortage.used > account.nominal ? ", with a quota of" : " of its", quota),
                     Quoted(account.flavor), DescribeBorrowing(shortage, tree));
}

std::string Describe(const NodeShortage& shortage, std::int64_t pods, const QuotaTree& tree, Placer& placer,
                     Tense tense) {
  const NodeFinder& finder = shortage.flavors->FinderOn(placer);
  const bool shut_out = finder.reach().empty();
  std::string text = shut_out ? DescribeShutOut(finder.rules(), placer.fleet)
                     : shortage.topology_shortage
                         ? DescribeTopologyShortage(*shortage.topology_shortage,
                                                    shortage.flavors->fabric->topology_request, placer.fleet, tense)
                         : DescribeNodeShortage(finder, shortage.placed, pods, tense);
  Strings flavors;
  for (const Debit& debit : shortage.flavors->debits) {
    if (!Contains(flavors, tree.account(debit.account).flavor)) flavors.push_back(tree.account(debit.account).flavor);
  }
  if (!flavors.empty()) text += " in flavor " + Quoted(Join(flavors, "+"));
  return shut_out ? text : text + DescribeTaintedNode(finder);
}

}  // namespace berth::engine
