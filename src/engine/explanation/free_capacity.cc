#include "engine/explanation/free_capacity.h"

namespace berth::engine {
namespace {

// Keys of Placer::gauges, beside the ResourceIds.
enum Gauge : std::int8_t { kIdleCards = -1, kCardBytes = -2, kCardMilli = -3 };

class Tally {
 public:
  explicit Tally(const NodeFinder& finder) : placer_(finder.placer()) {}

  void Enter(NodeId node, Total amount) {
    if (node_ != kNoNode && std::pair(amount, node_) <= std::pair(supply.most, node)) return;
    node_ = node;
    supply.most = amount;
    supply.where = placer_.fleet.at(node).node.get();
  }

  FreeCapacity supply;

 private:
  const Placer& placer_;
  NodeId node_ = kNoNode;
};

// `measure` takes a node and its room; `total` takes a pool.
template <class Measure, class Sum>
FreeCapacity Gauged(const NodeFinder& finder, int gauge, Measure measure, Sum total) {
  const Reach& reach = finder.reach();
  Placer& placer = finder.placer();
  const auto amount = [&](NodeId node) { return measure(node, placer.index.GroupOf(node).room); };
  const auto grade = [&](const Group& group) {
    return std::optional(Grade{0, -static_cast<double>(Saturate(measure(NodeOf(group.first), group.room)))});
  };
  Tally tally(finder);
  for (const Reach::Part& node : reach.nodes) {
    tally.Enter(node.id, amount(node.id));
    tally.supply.sum += amount(node.id);
  }
  for (const Reach::Part& pool : reach.pools) {
    const NodeId node = NodeOf(placer.gauges[gauge].Best(placer.index, pool.id, 0, grade)->order);
    tally.Enter(node, amount(node));
    tally.supply.sum += total(placer.index.pools()[pool.id]);
  }
  return tally.supply;
}

template <class Measure>
FreeCapacity Scanned(const NodeFinder& finder, Measure measure) {
  Tally tally(finder);
  ForEachGroup(finder, [&](NodeId node, std::int64_t alike) {
    const Total amount = std::max<Total>(measure(finder.placer().fleet.at(node)), 0);
    tally.Enter(node, amount);
    tally.supply.sum += amount * alike;
  });
  return tally.supply;
}

}  // namespace

FreeCapacity FreeCapacityOf(const NodeFinder& finder, ResourceId resource) {
  const Fleet& fleet = finder.placer().fleet;
  const FreeCapacity supply = Gauged(
      finder, static_cast<int>(resource),
      [&](NodeId node, const Room& /*room*/) { return std::max<Total>(fleet.at(node).Free(resource), 0); },
      [&](const Pool& pool) { return resource == kCpuId ? pool.cpu : pool.memory; });
  // Pools sum only CPU and memory. Other sums need a scan, and are reported only if no node has enough.
  const bool wanted = resource != kCpuId && resource != kMemoryId && supply.most < finder.AmountAsked(resource);
  return wanted ? Scanned(finder, [&](const NodeState& state) { return state.Free(resource); }) : supply;
}

FreeCapacity FreeCapacityOfCards(const NodeFinder& finder) {
  if (finder.TakesUnknownCards() && finder.placer().fleet.nodes_with_issues().empty()) {
    return Gauged(
        finder, kIdleCards, [](NodeId /*node*/, const Room& room) { return Total{room.idle} * kMilli; },
        [](const Pool& pool) { return Total{pool.idle} * kMilli; });
  }
  return Scanned(finder, [&](const NodeState& state) {
    if (state.cards.empty())
      return finder.TakesUnknownCards() || state.devices.IsByClaims(kGpuId) ? state.Free(kGpuId) : 0;
    return Total{kMilli} * (finder.TakesPartsAsGpus(state)
                                ? CountOpenParts(state, finder.demand(), finder.AsksOf(state).back().resource)
                                : CardCount(finder.CardsWithRoom(state)));
  });
}

FreeCapacity FreeCapacityOfParts(const NodeFinder& finder, const std::string& resource) {
  const ResourceId id = finder.placer().fleet.IdOf(resource);
  return Scanned(finder, [&](const NodeState& state) {
    return state.cards.empty() ? state.Free(id) : Total{kMilli} * CountOpenParts(state, finder.demand(), resource);
  });
}

FreeCapacity FreeCapacityOfShare(const NodeFinder& finder) {
  const bool by_memory = finder.demand().share.memory.value > 0;
  return Gauged(
      finder, by_memory ? kCardBytes : kCardMilli,
      [&](NodeId /*node*/, const Room& room) { return Total{by_memory ? room.most_bytes : room.most_milli}; },
      [](const Pool& /*pool*/) { return 0; });
}

}  // namespace berth::engine
