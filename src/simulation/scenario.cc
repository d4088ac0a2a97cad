#include "simulation/scenario.h"

#include <algorithm>
#include <charconv>
#include <set>

#include "checks/checks.h"
#include "manifest/node_groups/node_group.h"
#include "model/feature_discovery.h"
#include "scheduler/scheduler.h"
#include "scheme/kinds.h"

namespace berth::simulation {
namespace {

Demand PartOf(const Demand& whole, std::int64_t cards) {
  Demand part = whole;
  part.cards = cards;
  for (auto& [resource, amount] : part.resources)
    amount = Saturate((Total{amount} * cards + whole.cards - 1) / whole.cards);
  return part;
}

}  // namespace

Total Scenario::milli_gpus() const {
  Total sum = 0;
  for (const auto& node : nodes) sum += AmountOf(node->allocatable, kGpu);
  return sum;
}

void Scenario::SetUp(engine::Engine& engine) const {
  for (const auto& node : nodes) engine.SetNode(node);
  engine.SetPolicy(policy);
}

Scenario MakeScenario(const std::vector<Node>& listed, const std::vector<const Loaded*>& layers, Findings& findings) {
  scheduler::Scheduler scheduler({.origin = scheduler::Scheduler::Origin::kFiles});
  std::map<std::string, Value> groups;
  for (const Loaded* layer : layers) {
    if (!checks::CheckManifests(layer->manifests, {scheduler.catalog()}, findings)) return {};
    for (const Manifest& manifest : layer->manifests) {
      const ObjectKey key = KeyOf(manifest.object);
      if (key.kind == "NodeGroup") groups[key.name] = manifest.object;
      if (scheme::FindKind(key.kind)->role == scheme::Kind::Role::kScaling) continue;
      if (scheme::FindKind(key.kind)->role != scheme::Kind::Role::kWorkload) {
        scheduler.Observe(key, &manifest.object);
        continue;
      }
      findings.SetFile(manifest.file);
      findings.Add(Level::kWarning, manifest.object.position(),
                   key.Title() + " is left out, since the jobs are those of the trace");
    }
  }
  const engine::Engine& engine = scheduler.engine();
  Scenario scenario{.policy = engine.policy()};
  for (auto& [name, group] : groups) scenario.groups.push_back(std::move(group));
  for (const Node& node : listed) {
    if (engine.fleet().Find(node.name) == nullptr) scenario.nodes.push_back(std::make_shared<const Node>(node));
  }
  for (const engine::NodeState* state : engine.fleet().nodes()) {
    Node node = *state->node;
    // Turn MIG off, since traces have only whole GPUs and shares. Also clear whatever blocked a GPU when the node was
    // exported, since that did not last for the whole trace.
    for (Card& card : node.cards) {
      card.outside.clear();
      card.withheld.clear();
      card.mig = MigMode::kOff;
    }
    if (state->parted != 0)
      std::erase_if(node.labels, [](const auto& label) { return IsAdvertisedLabel(label.first); });
    node.sharing = {};
    if (!node.cards.empty()) Advertise(node);
    scenario.nodes.push_back(std::make_shared<const Node>(std::move(node)));
  }
  return scenario;
}

TraceAdapter::TraceAdapter(const Scenario& scenario, const Trace& trace) : scenario_(scenario), trace_(trace) {
  for (const auto& node : scenario.nodes)
    most_cards_ = std::max(most_cards_, AmountOf(node->allocatable, kGpu) / kMilli);
  Findings ignored;
  for (const Value& group : scenario.groups)
    most_cards_ =
        std::max<std::int64_t>(most_cards_, std::ssize(manifest::ReadNodeGroup(Field(group, ignored)).node.cards));
  for (const auto& [ns, queues] : scenario.policy.local_queues) {
    for (const auto& [name, queue] : queues) homes_.emplace(name, ns);
  }
}

Workload TraceAdapter::WorkloadOf(size_t job) const {
  const auto& [about, team, demand, pods, duration] = trace_.jobs[job];
  Workload workload = about;
  workload.id = std::to_string(job);
  if (const auto home = homes_.find(team); !trace_.names_queues && home != homes_.end()) {
    workload.queue = team;
    if (scenario_.policy.FindLocalQueue(workload.ns, team) == nullptr) workload.ns = home->second;
  }
  std::int64_t named = 0;
  const auto add = [&](Demand each, std::int64_t count) {
    Strings& names = workload.pod_sets.emplace_back(std::move(each)).pods;
    for (; count > 0; --count, ++named) names.push_back(named == 0 ? workload.id : fmt::format("{}-{}", job, named));
  };
  if (!trace_.gives_totals || demand.cards <= most_cards_ || most_cards_ == 0) {
    add(demand, pods);
    return workload;
  }
  add(PartOf(demand, most_cards_), demand.cards / most_cards_);
  if (demand.cards % most_cards_ != 0) add(PartOf(demand, demand.cards % most_cards_), 1);
  return workload;
}

size_t TraceAdapter::JobOf(const std::string& pod_or_workload) {
  size_t job = 0;
  std::from_chars(pod_or_workload.data(), pod_or_workload.data() + pod_or_workload.size(), job);
  return job;
}

Strings TraceAdapter::TeamsWithoutQueue() const {
  if (trace_.names_queues || homes_.empty()) return {};
  std::set<std::string> teams;
  for (const TraceJob& job : trace_.jobs) {
    if (!homes_.contains(job.team) && scenario_.policy.FindLocalQueue(job.about.ns, LocalQueueName("")) == nullptr)
      teams.insert(job.team.empty() ? "no tenant" : job.team);
  }
  return {teams.begin(), teams.end()};
}

std::int64_t MilliGpusOf(const Demand& demand, const Allocation& allocation, const engine::Fleet& fleet) {
  if (demand.share.whole()) return std::ssize(allocation.cards) * kMilli + AmountOf(allocation.resources, kGpu);
  std::int64_t units = 0;
  for (const HeldCard& card : allocation.cards)
    units += demand.share.ChargeOn(fleet.Find(allocation.node)->node->cards[card.index].memory).value;
  return FromQuotaUnits(kGpu, units);
}

}  // namespace berth::simulation
