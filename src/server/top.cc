#include "manifest/nodes.h"
#include "server/access.h"
#include "server/usage.h"

namespace berth {
namespace {

// By UUID. Everyone may see who holds a card, though not what they run.
std::map<std::string, Value> HoldersOfCards(const Call& call, const Engine& engine) {
  std::map<std::string, Value> holders;
  for (const auto& [id, allocation] : engine.Allocations()) {
    const auto pod = allocation->cards.empty() ? std::nullopt : call.store.Get(PodKey(id));
    if (!pod) continue;
    const ObjectKey key = KeyOf(*pod);
    const Value holder = Value::Map({{"namespace", key.ns},
                                     {"pod", key.name},
                                     {"owner", OwnerOf(*pod).value_or(key).Title()},
                                     {"user", SubmitterOf(*pod)},
                                     {"stopping", IsLeaving(*pod)}});
    for (const HeldCard& card : allocation->cards) holders[card.uuid].Append(holder);
  }
  return holders;
}

Value DescribeCard(const NodeState& state, size_t index, const Value& holders, const std::string& reserved_for) {
  const Card& card = state.node->cards[index];
  return Value::Map({{"index", index},
                     {"uuid", card.uuid},
                     {"product", card.product},
                     {"numaNode", card.numa_node},
                     {"memoryBytes", card.memory.value},
                     {"bookedBytes", Saturate(state.cards[index].booked_bytes)},
                     {"fault", card.fault},
                     {"holders", Value::List(holders.items())},
                     {"reservedFor", reserved_for},
                     {"outsideProcesses", WriteOutsideProcesses(card)}});
}

}  // namespace

Result<Value> Top(const Call& call) {
  const Engine& engine = call.cluster.scheduler().engine();
  const Usage usage(engine);
  std::map<std::string, Value> holders = HoldersOfCards(call, engine);
  std::map<std::string, std::string> reserved = engine.HeldCards();
  std::int64_t waiting = 0;
  for (const auto& [queue, count] : engine.CountWaiting()) waiting += count;
  Value reply = Value::Map({{"simulated", call.cluster.simulated()},
                            {"cardsHidden", call.cluster.host().hides_cards},
                            {"runningPods", engine.running_pods()},
                            {"waitingWorkloads", waiting},
                            {"nodes", Value::List()},
                            {"queues", Value::List()}});
  for (const NodeState* present : engine.fleet().nodes()) {
    const NodeState& state = *present;
    Value node = Value::Map({{"name", state.node->name},
                             {"allocatable", WriteQuantities(state.node->allocatable)},
                             {"allocated", usage.OfNode(state.node->name)},
                             {"taints", Value::List(WriteNode(*state.node)["spec"]["taints"].items())},
                             {"gpus", Value::List()}});
    for (size_t i = 0; i < state.cards.size(); ++i)
      node.At("gpus").Append(
          DescribeCard(state, i, holders[state.node->cards[i].uuid], reserved[state.node->cards[i].uuid]));
    reply.At("nodes").Append(std::move(node));
  }
  for (const auto& [name, queue] : engine.policy().cluster_queues) {
    reply.At("queues").Append(Value::Map({{"name", name}, {"status", usage.OfQueue(name)}}));
  }
  return reply;
}

}  // namespace berth
