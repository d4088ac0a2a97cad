#include "scheduler/answers.h"

#include <algorithm>

#include "manifest/core/nodes.h"
#include "manifest/nvidia/gpu_node.h"
#include "model/feature_discovery.h"
#include "notebooks/request.h"
#include "scheduler/usage.h"

namespace berth::scheduler {
namespace {

// Lists a card's MIG instances and shared slots. Under dynamic MIG, only the instances in use are listed.
Value DescribeSlices(const engine::NodeState& state, size_t index) {
  const Card& card = state.node->cards[index];
  Value slices = Value::List();
  for (size_t i = 0; i < card.parts.size(); ++i) {
    const CardPart& part = card.parts[i];
    const int held = state.sharing[index].holders[i];
    if (held == 0 && card.mig == MigMode::kDynamic) continue;
    slices.Append(Value::Map({{"profile", part.portion.profile},
                              {"start", part.portion.start},
                              {"memoryBytes", part.memory.value},
                              {"slots", part.portion.replicas},
                              {"held", held}}));
  }
  return slices;
}

// A row for each card, as `nvidia-smi topo -m` has them.
Value DescribeGpuTopology(const GpuTopology& gpu_topology) {
  Value rows = Value::List();
  for (int a = 0; a < gpu_topology.cards(); ++a) {
    Strings row;
    for (int b = 0; b < gpu_topology.cards(); ++b) row.push_back(a == b ? "X" : LinkName(gpu_topology.Between(a, b)));
    rows.Append(Join(row, " "));
  }
  return rows;
}

// The node labels that are topology levels, widest first.
Strings LevelsOf(const Policy& policy) {
  Strings levels = CloudLevels();
  for (const auto& [name, topology] : policy.topologies) {
    for (const std::string& level : topology.levels) {
      if (!Contains(levels, level) && level != kHostnameLabel) levels.push_back(level);
    }
  }
  return levels;
}

Value DescribeFabric(const Node& node, const Strings& levels) {
  Value domains = Value::List();
  for (const std::string& level : levels) {
    if (const auto label = node.labels.find(level); label != node.labels.end() && NamesDomain(label->second))
      domains.Append(Value::Map({{"level", level}, {"name", label->second}}));
  }
  return domains;
}

Value DescribeCard(const engine::NodeState& state, size_t index, const Value& holders,
                   const std::string& reserved_for) {
  const Card& card = state.node->cards[index];
  return Value::Map({{"index", index},
                     {"uuid", card.uuid},
                     {"product", card.product},
                     {"numaNode", card.numa_node},
                     {"memoryBytes", card.memory.value},
                     {"bookedBytes", Saturate(state.cards[index].booked_bytes)},
                     {"fault", card.fault},
                     {"withheld", card.withheld.empty() && (state.changing & CardBit(static_cast<int>(index))) != 0
                                      ? "its configuration changes once it is idle"
                                      : card.withheld},
                     {"instanceFault", card.instance_fault},
                     {"desktop", card.desktop},
                     {"desktopBytes", card.desktop_memory.value},
                     {"sharing", DescribeSharing(card)},
                     {"slices", DescribeSlices(state, index)},
                     {"holderCount", state.cards[index].holders},
                     {"holders", Value::List(holders.items())},
                     {"reservedFor", reserved_for},
                     {"outsideProcesses", manifest::WriteOutsideProcesses(card)}});
}

// The GPUs of a node that berth knows from its ResourceSlices alone, in the form of DescribeCard().
Value DescribeClaimedGpus(const engine::NodeState& state, const std::map<std::string, std::int64_t>& nano_by_uuid,
                          std::map<std::string, std::string>& reserved_for) {
  const DeviceSet& set = *state.node->devices;
  Node node;
  for (const DeviceGpu& gpu : set.gpus) node.cards.push_back({gpu.uuid, gpu.product, gpu.memory});
  for (const NodeDevice& listed : set.devices) {
    if (const Taint* taint = DeviceRequest().FindTaint(listed); taint != nullptr && listed.gpu >= 0)
      node.cards[listed.gpu].withheld = "it has the taint " + Describe(*taint);
  }
  engine::NodeState as_cards{.node = std::make_shared<const Node>(std::move(node))};
  Value gpus = Value::List();
  for (size_t i = 0; i < set.gpus.size(); ++i) {
    const DeviceGpu& gpu = set.gpus[i];
    const std::int64_t nano = nano_by_uuid.contains(gpu.uuid) ? nano_by_uuid.at(gpu.uuid) : 0;
    as_cards.cards.push_back(
        {Scale(gpu.memory.value, std::min(nano, kNanoPerGpu), kNanoPerGpu), gpu.memory, state.devices.on_gpu[i]});
    gpus.Append(DescribeCard(as_cards, i, {}, reserved_for[gpu.uuid]));
  }
  return gpus;
}

// How much of each GPU is claimed, by its UUID.
std::map<std::string, std::int64_t> SumClaimedGpus(const engine::Engine& engine) {
  std::map<std::string, std::int64_t> nano_by_uuid;
  std::set<std::string> seen;
  for (const auto& [pod, allocation] : engine.Allocations()) {
    for (const HeldClaim& claim : allocation->claims) {
      if (!seen.insert(claim.name).second) continue;
      for (const HeldDevice& device : claim.devices) nano_by_uuid[device.gpu_uuid] += device.nano_gpus;
    }
  }
  return nano_by_uuid;
}

// On a cluster the caller is unknown, so the message must name no budget and no other work.
std::string PublicMessageOf(const Wait& wait, bool is_one_server) {
  if (wait.reason == Reason::kBudget && !is_one_server) return "a budget that applies to it is spent";
  return wait.reason == Reason::kOrder && !is_one_server ? "other work comes first" : wait.message;
}

}  // namespace

Value DescribeAdvice(const engine::Advice& advice) {
  Value reply = Value::Map({{"remedies", Value::List()}, {"reserved", advice.reserved}, {"likelyStart", Value()}});
  for (const auto& [setting, value] : advice.remedies)
    reply.At("remedies").Append(Value::Map({{"setting", setting}, {"value", value}}));
  if (const auto& estimate = advice.estimate) {
    reply.At("likelyStart") = Value::Map({{"time", estimate->start ? Value(FormatTime(*estimate->start)) : Value()},
                                          {"after", estimate->start ? estimate->after : ""},
                                          {"likeRuns", estimate->start ? estimate->samples : 0},
                                          {"jobsAhead", estimate->ahead},
                                          {"awaitsNodes", estimate->awaits_nodes},
                                          {"awaitsDisruptionBudget", estimate->awaits_budget},
                                          {"awaitsEviction", estimate->awaits_eviction},
                                          {"latest", estimate->latest ? Value(FormatTime(*estimate->latest)) : Value()},
                                          {"jobsOfUnknownLength", estimate->unknown},
                                          {"firstOfUnknownLength", estimate->first_unknown},
                                          {"tooFar", estimate->too_far}});
  }
  return reply;
}

Value DescribePreview(const engine::Preview& preview, bool is_one_server) {
  Value reply = DescribeAdvice(preview.advice);
  const Strings nodes = preview.advice.estimate ? preview.advice.estimate->nodes : Strings{};
  const std::set<std::string> distinct(nodes.begin(), nodes.end());
  reply.At("nodes") = Value::Of(Strings(distinct.begin(), distinct.end()));
  if (!preview.wait) return reply;
  reply.At("waiting") = Value::Map(
      {{"reason", ReasonName(preview.wait->reason)}, {"message", PublicMessageOf(*preview.wait, is_one_server)}});
  if (is_one_server) return reply;
  std::erase_if(reply.At("remedies").items(), [](const Value& remedy) { return remedy["setting"].text() == "queue"; });
  for (const char* title : {"after", "firstOfUnknownLength"}) {
    if (!reply["likelyStart"][title].text().empty()) reply.At("likelyStart").At(title) = "another job";
  }
  return reply;
}

Value DescribeForecast(const engine::Forecast& forecast) {
  Value runs = Value::List();
  for (const engine::ExpectedRun& run : forecast.runs) {
    Value cards = Value::List();
    for (const int card : run.cards) cards.Append(card);
    runs.Append(Value::Map({{"pod", run.pod},
                            {"namespace", run.ns},
                            {"job", run.title},
                            {"user", run.user},
                            {"node", run.node},
                            {"cards", std::move(cards)},
                            {"gpus", run.gpus},
                            {"start", FormatTime(run.start)},
                            {"end", run.end ? FormatTime(*run.end) : ""},
                            {"state", run.has_started ? "Running" : "Expected"}}));
  }
  Value reply = Value::Map({{"cutShort", forecast.is_cut_short}});
  reply.At("runs") = std::move(runs);
  return reply;
}

Value DescribeVacancies(Scheduler& scheduler, const std::string& ns, const Strings& profiles) {
  constexpr size_t kMaxProfiles = 200;
  Value vacancies = Value::Map();
  for (size_t i = 0; i < std::min(profiles.size(), kMaxProfiles); ++i) {
    const Strings names = Split(profiles[i], '/');
    if (names.size() != 2) continue;
    auto [room, wait] = scheduler.FindVacancy(notebooks::PodOfProfile({"HardwareProfile", names[0], names[1]}, ns));
    // On a cluster anyone may ask about any namespace, so the message must name nothing in it.
    if (wait && wait->reason == Reason::kInvalid)
      wait->message = "the profile, or its queue in this namespace, is missing or broken";
    vacancies.At(profiles[i]) =
        Value::Map({{"room", room},
                    {"reason", wait ? ReasonName(wait->reason) : ""},
                    {"message", wait ? PublicMessageOf(*wait, scheduler.is_one_server()) : ""}});
  }
  return Value::Map({{"vacancies", vacancies}});
}

Value DescribeUse(const engine::Engine& engine, std::map<std::string, Value> holders,
                  std::map<std::string, std::string> reserved_for) {
  const Usage usage(engine);
  const Strings levels = LevelsOf(engine.policy());
  std::int64_t waiting = 0;
  for (const auto& [queue, count] : engine.CountWaiting()) waiting += count;
  std::int64_t waiting_jobs = 0;
  std::map<std::string, std::int64_t> jobs_by_queue = engine.CountWaitingJobs();
  for (const auto& [queue, count] : jobs_by_queue) waiting_jobs += count;
  Value reply = Value::Map({{"simulated", false},
                            {"cardsHidden", true},
                            {"runningPods", engine.CountJobPods()},
                            {"waitingWorkloads", waiting},
                            {"waitingJobs", waiting_jobs},
                            {"nodes", Value::List()},
                            {"queues", Value::List()}});
  std::optional<std::map<std::string, std::int64_t>> claimed;
  for (const engine::NodeState* present : engine.fleet().nodes()) {
    const engine::NodeState& state = *present;
    const auto product = state.node->labels.find(kProductLabel);
    Value node = Value::Map({{"name", state.node->name},
                             {"allocatable", manifest::WriteQuantities(state.node->allocatable)},
                             {"allocated", usage.OfNode(state.node->name)},
                             {"leaving", !state.node->departure.empty()},
                             {"taints", Value::List(manifest::WriteNode(*state.node)["spec"]["taints"].items())},
                             {"configError", state.node->refusal},
                             {"product", product == state.node->labels.end() ? "" : product->second},
                             {"fabric", DescribeFabric(*state.node, levels)},
                             {"rdmaAdapters", state.node->adapters.size()},
                             {"links", DescribeGpuTopology(state.node->gpu_topology)},
                             {"gpus", Value::List()}});
    if (const MaintenanceWindow window = state.node->maintenance; window.from != kFarFuture)
      node.At("maintenance") = Value::Map({{"start", FormatTime(window.from)}, {"end", FormatTime(window.until)}});
    for (size_t i = 0; i < state.cards.size(); ++i)
      node.At("gpus").Append(
          DescribeCard(state, i, holders[state.node->cards[i].uuid], reserved_for[state.node->cards[i].uuid]));
    if (const auto& devices = state.node->devices; devices && state.cards.empty() && !devices->resources.empty()) {
      if (!claimed) claimed = SumClaimedGpus(engine);
      node.At("gpus") = DescribeClaimedGpus(state, *claimed, reserved_for);
      node.At("links") = DescribeGpuTopology(devices->links);
    }
    reply.At("nodes").Append(std::move(node));
  }
  for (const auto& [name, queue] : engine.policy().cluster_queues) {
    reply.At("queues").Append(
        Value::Map({{"name", name}, {"waitingJobs", jobs_by_queue[name]}, {"status", usage.OfQueue(name)}}));
  }
  return reply;
}

}  // namespace berth::scheduler
