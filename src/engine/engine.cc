#include "engine/engine.h"

#include <algorithm>
#include <cassert>

#include "engine/adoption.h"
#include "engine/decision.h"
#include "engine/explanation/diagnosis.h"
#include "engine/explanation/outlook.h"
#include "engine/explanation/prospects.h"
#include "engine/explanation/remedies.h"
#include "engine/scaling/shopping.h"

namespace berth {
namespace {

void Reseat(Cluster& cluster, Holding& pod, Footprint footprint) {
  cluster.Enrol(pod, -1);
  footprint.crowd = std::move(pod.footprint.crowd);
  pod.footprint = std::move(footprint);
  cluster.Enrol(pod, 1);
}

const Budget& BudgetNamed(Cluster& cluster, const std::string& name) {
  Budget& budget = cluster.budgets[name];
  if (!budget) budget = std::make_shared<std::int64_t>(0);
  return budget;
}

// Puts a workload that is only asked about last in its line. It is to be removed before the next decision.
Waiter& AddInQuestion(Cluster& cluster, Workload workload) {
  workload.id += " in question";
  workload.arrival = kSaturated;
  return cluster.waiting.Add(WaitingRoom::Split(std::move(workload)));
}

bool Drains(const Policy& policy) {
  const auto drains = [](const auto& entry) { return entry.second.stop == StopPolicy::kHoldAndDrain; };
  return std::ranges::any_of(policy.cluster_queues, drains) ||
         std::ranges::any_of(policy.local_queues,
                             [&](const auto& ns) { return std::ranges::any_of(ns.second, drains); });
}

}  // namespace

Engine::Engine(const Settings& settings) : cluster_(std::make_unique<Cluster>(settings)) {}
Engine::~Engine() = default;

void Engine::SetTime(Time now) { cluster_->now = std::max(cluster_->now, now); }

void Engine::NoteRebuilding() {
  cluster_->DropAllHolds();
  cluster_->NoteOpening();
  cluster_->rebuilt_at = cluster_->changes;
  ++cluster_->turnover;
}

void Engine::SetPolicy(Policy policy) {
  Cluster& cluster = *cluster_;
  NoteRebuilding();
  cluster.policy = std::move(policy);
  cluster.placer.census.SetNamespaces(cluster.policy.namespace_labels);
  cluster.vacant.census.SetNamespaces(cluster.policy.namespace_labels);
  cluster.market.arrivals().census.SetNamespaces(cluster.policy.namespace_labels);
  cluster.tree = QuotaTree(cluster.policy);
  cluster.ledger = cluster.settled = cluster.claimed = Ledger(cluster.tree);
  for (Holding* pod : cluster.running.All()) {
    pod->debits = DebitsOf(cluster.tree, pod->allocation);
    cluster.ledger.Book(pod->debits, 1);
    cluster.settled.Book(pod->debits, pod->leaving != 0 ? 0 : 1);
    if (pod->place == 0)
      cluster.running.Amend(*pod->run, [&](Run& run) { run.queue = cluster.tree.FindQueue(pod->allocation.queue); });
  }
  cluster.waiting.Reroute();
  cluster.drains = cluster.drain_due = Drains(cluster.policy);
}

void Engine::SetNode(const std::shared_ptr<const Node>& node) {
  NoteRebuilding();
  Fleet& fleet = cluster_->placer.fleet;
  fleet.Set(node);
  for (Holding* pod : cluster_->running.On(node->name)) {
    Reseat(*cluster_, *pod, fleet.FootprintOf(pod->allocation));
    fleet.Book(pod->footprint, 1);
  }
  cluster_->faults_due |= !node->departure.empty();
  const auto is_sound = [](const Card& card) { return card.usable() && card.failed_slices == 0; };
  if (std::ranges::all_of(node->cards, is_sound) && node->no_mps.empty()) return cluster_->vacant.fleet.Set(node);
  cluster_->faults_due = true;
  Node sound = *node;
  sound.no_mps.clear();
  for (Card& card : sound.cards) {
    card.outside.clear();
    card.fault.clear();
    card.withheld.clear();
    card.failed_slices = 0;
  }
  cluster_->vacant.fleet.Set(std::make_shared<const Node>(std::move(sound)));
}

void Engine::RemoveNode(const std::string& name) {
  NoteRebuilding();
  for (Holding* pod : cluster_->running.On(name)) Reseat(*cluster_, *pod, {});
  cluster_->placer.fleet.Remove(name);
  cluster_->vacant.fleet.Remove(name);
}

void Engine::SetSupply(Supply supply) {
  NoteRebuilding();
  for (const ComingNode& node : supply.coming) cluster_->nominees.push_back(node.workload);
  cluster_->market.Set(std::move(supply), cluster_->vacant.fleet);
}

void Engine::Submit(Workload workload) {
  Cluster& cluster = *cluster_;
  assert(!workload.pod_sets.empty());
  if (workload.arrival > last_arrival_) {
    last_arrival_ = workload.arrival;
    if (cluster.reversals.size() > 0) cluster.NoteOpening();
    ++cluster.turnover;
  }
  Entrant entrant = WaitingRoom::Split(std::move(workload));
  const Waiter& waiter = entrant.waiter;
  const Request& request = entrant.request;
  if (Waiter* old = cluster.waiting.Find(waiter.about.id)) {
    const auto terms = [](const Waiter& of) {
      return std::tie(of.pods, of.about.arrival, of.about.limit, of.about.since);
    };
    if (*old->line->request == request && terms(*old) == terms(waiter)) return;
    Withdraw(waiter.about.id);
  } else {
    for (const Batch& batch : request.batches) cluster.placer.packer->See(batch.demand, batch.count);
  }
  if (waiter.about.nominated) cluster.nominees.push_back(waiter.about.id);
  if (!cluster.holds.claims.empty()) cluster.latecomers.push_back(waiter.about.id);
  if (const auto after = cluster.settings.reserve_after)
    cluster.holds.review_at = std::min(cluster.holds.review_at, waiter.about.since + *after);
  cluster.waiting.Add(std::move(entrant));
}

void Engine::Withdraw(const std::string& workload) {
  Waiter* waiter = cluster_->waiting.Find(workload);
  if (waiter == nullptr) return;
  cluster_->reversals.Erase(waiter->about.arrival);
  cluster_->DropHolds(*waiter);
  cluster_->waiting.Remove(*waiter);
}

void Engine::Adopt(FoundPod pod) {
  Cluster& cluster = *cluster_;
  Holding* known = cluster.running.Find(pod.id);
  if (known != nullptr && known->allocation == pod.allocation) {
    if (!pod.leaving) return;
    cluster.MarkLeaving(*known);
    cluster.NoteCompany();
    return;
  }
  const Time started = std::min(pod.started, cluster.now);
  const Time counted_until = known != nullptr ? cluster.now : started;
  Release(pod.id);
  if (pod.demand) cluster.placer.packer->See(*pod.demand, 1);
  Holding holding{pod.id, pod.allocation ? std::move(*pod.allocation) : InferAllocation(pod, cluster)};
  holding.footprint = cluster.placer.fleet.FootprintOf(holding.allocation);
  holding.footprint.crowd = cluster.placer.census.CrowdOf(pod.presence);
  holding.debits = DebitsOf(cluster.tree, holding.allocation);
  Run& run =
      cluster.running.Open(std::move(pod.of), cluster.tree.FindQueue(holding.allocation.queue), started, cluster.now);
  cluster.Occupy(run, std::move(holding), counted_until, pod.leaving);
  cluster.drain_due = cluster.drains;
  cluster.faults_due = true;
  cluster.NoteCompany();
}

void Engine::SetCards(const std::string& pod, std::vector<HeldCard> cards) {
  Holding* holding = cluster_->running.Find(pod);
  if (holding == nullptr || holding->allocation.cards == cards) return;
  Fleet& fleet = cluster_->placer.fleet;
  fleet.Book(holding->footprint, -1);
  holding->allocation.cards = std::move(cards);
  Reseat(*cluster_, *holding, fleet.FootprintOf(holding->allocation));
  fleet.Book(holding->footprint, 1);
  cluster_->NoteOpening();
}

void Engine::SetPresence(const std::string& pod, const SharedPresence& presence) {
  Holding* holding = cluster_->running.Find(pod);
  auto crowd = holding != nullptr ? cluster_->placer.census.CrowdOf(presence) : nullptr;
  if (holding == nullptr || holding->footprint.crowd == crowd) return;
  cluster_->Enrol(*holding, -1);
  const bool had_one = std::exchange(holding->footprint.crowd, std::move(crowd)) != nullptr;
  cluster_->Enrol(*holding, 1);
  ++cluster_->changes;
  had_one ? cluster_->NoteOpening() : cluster_->NoteCompany();
}

void Engine::SetBudget(const std::string& budget, std::int64_t pods) {
  if (std::exchange(*BudgetNamed(*cluster_, budget), pods) >= pods) return;
  cluster_->drain_due = cluster_->drains;
  ++cluster_->changes;
}

void Engine::Guard(const std::string& pod, const Strings& budgets) {
  Holding* holding = cluster_->running.Find(pod);
  if (holding == nullptr || (budgets.empty() && holding->budgets.empty())) return;
  holding->budgets.clear();
  for (const std::string& name : budgets) holding->budgets.push_back(BudgetNamed(*cluster_, name));
  holding->run->guarded = true;
  cluster_->drain_due = cluster_->drains;
  ++cluster_->changes;
}

void Engine::Reprieve(const std::string& pod) {
  Cluster& cluster = *cluster_;
  Holding* leaver = cluster.running.Find(pod);
  if (leaver == nullptr || leaver->leaving == 0) return;
  Run was = *leaver->run;
  Holding holding = *leaver;
  holding.leaving = 0;
  cluster.Release(*leaver);
  Run& run = cluster.running.Open(std::move(was.about), was.queue, was.started, cluster.now);
  run.guarded = was.guarded;
  cluster.Occupy(run, std::move(holding), cluster.now, false);
  cluster.faults_due = true;
}

void Engine::SetPriorities(const std::string& workload, std::int64_t priority, std::int64_t pod_priority) {
  Run* run = cluster_->running.FindRun(workload);
  if (run == nullptr || (run->about.priority == priority && run->about.pod_priority == pod_priority)) return;
  cluster_->running.Amend(*run, [&](Run& same) {
    same.about.priority = priority;
    same.about.pod_priority = pod_priority;
  });
  ++cluster_->changes;
}

void Engine::Release(const std::string& pod, Ending ending, Time ended) {
  Cluster& cluster = *cluster_;
  Holding* holding = cluster.running.Find(pod);
  if (holding == nullptr) return;
  const Run& run = *holding->run;
  if (holding->leaving == 0) {
    ++cluster.turnover;
    cluster.reversals.Erase(run.about.arrival);
  }
  if (ending == Ending::kRanItsCourse && run.pods.size() == 1)
    cluster.durations.Note(run.about, std::clamp(ended, run.started, cluster.now) - run.started);
  cluster.Release(*holding);
}

void Engine::Recall(const PastPod& pod) {
  Cluster& cluster = *cluster_;
  if (pod.ran_its_course) cluster.durations.Note(pod.of, pod.ended - pod.started);
  PastUse::Meter& meter = cluster.past_use.Of(pod.of.ns, pod.of.queue);
  meter.Add(WeighUse(pod.milli_gpus, pod.milli_cpus), pod.started, cluster.now);
  meter.Add(-WeighUse(pod.milli_gpus, pod.milli_cpus), pod.ended, cluster.now);
}

void Engine::LearnFrom(const Cluster& other) {
  cluster_->durations = other.durations;
  cluster_->past_use = other.past_use;
  for (const Holding* pod : cluster_->running.All()) cluster_->running.Reconsider(*pod->run, cluster_->now);
}

void Engine::Foresee(const std::vector<Demand>& pods) { cluster_->placer.packer->Foresee(pods); }

Plan Engine::Decide(Waits waits) {
  cluster_->placer.packer->Learn();
  return berth::Decide(*cluster_, waits == Waits::kList);
}

Time Engine::next_wake() const {
  // A reservation that moves lets go of what it held.
  return std::min(cluster_->wake, cluster_->holds.reservations.empty() ? kFarFuture : cluster_->holds.review_at);
}

std::optional<Wait> Engine::Explain(const std::string& workload) {
  Waiter* waiter = cluster_->waiting.Find(workload);
  auto wait = waiter == nullptr ? std::nullopt : WhyWaiting(*cluster_, *waiter);
  cluster_->LiftHolds();
  return wait;
}

std::optional<Wait> Engine::WhyHopeless(Workload workload) {
  Waiter& added = AddInQuestion(*cluster_, std::move(workload));
  Line& line = *added.line;
  cluster_->waiting.Remove(added);
  return line.route.blocked ? line.route.blocked : WhyNeverFits(*cluster_, line);
}

Availability Engine::FindVacancy(Workload workload) {
  Waiter& added = AddInQuestion(*cluster_, std::move(workload));
  Availability vacancy{.wait = WhyWaiting(*cluster_, added)};
  if (!vacancy.wait) vacancy.room = CountRoom(*cluster_, *added.line, Availability::kMostCounted);
  if (vacancy.wait && (vacancy.wait->reason == Reason::kCapacity || vacancy.wait->reason == Reason::kTopology))
    vacancy.wait = ForeseeProvisioning(*cluster_, added).value_or(*vacancy.wait);
  cluster_->LiftHolds();
  cluster_->waiting.Remove(added);
  return vacancy;
}

std::map<std::string, std::string> Engine::JudgeNodes(const std::string& workload) {
  Waiter* waiter = cluster_->waiting.Find(workload);
  return waiter == nullptr ? std::map<std::string, std::string>{} : berth::JudgeNodes(*cluster_, *waiter);
}

std::set<std::string> Engine::FindWantingNodes() {
  std::set<std::string> wanting = berth::FindWantingNodes(*cluster_);
  cluster_->LiftHolds();
  return wanting;
}

std::optional<Advice> Engine::Advise(const std::string& workload) {
  const auto wait = Explain(workload);
  if (!wait) return std::nullopt;
  const Waiter& waiter = *cluster_->waiting.Find(workload);
  Advice advice{.reserved = std::ranges::count(cluster_->holds.reservations, &waiter, &Reservation::waiter) > 0};
  if (!waiter.aside && !waiter.about.blocked) advice.remedies = FindRemedies(*cluster_, waiter);
  cluster_->LiftHolds();
  if (wait->reason == Reason::kProvisioning) {
    const Claim& claim = *std::ranges::find(cluster_->holds.claims, &waiter, &Claim::waiter);
    advice.outlook = {.start = ExpectArrival(*cluster_, claim), .awaits_nodes = true};
  } else if (!waiter.line->route.blocked && wait->reason != Reason::kNeverFits) {
    advice.outlook = berth::LookAhead(*cluster_, waiter);
    // It looks ahead with the nodes that there are.
    if (!advice.outlook->start && advice.outlook->unknown == 0 && !cluster_->market.sellers().empty())
      advice.outlook.reset();
  }
  return advice;
}

std::optional<Outlook> Engine::LookAhead(const std::string& workload) const {
  const Waiter* waiter = cluster_->waiting.Find(workload);
  return waiter == nullptr ? std::nullopt : std::optional(berth::LookAhead(*cluster_, *waiter));
}

const Policy& Engine::policy() const { return cluster_->policy; }
const Fleet& Engine::fleet() const { return cluster_->placer.fleet; }

std::int64_t Engine::Used(const std::string& queue, const std::string& flavor, const std::string& resource) const {
  const AccountId account = cluster_->tree.FindAccount(cluster_->tree.FindQueue(queue), flavor, resource);
  return account == kNone ? 0 : Saturate(cluster_->ledger.Used(account));
}

std::optional<std::int64_t> Engine::FairShare(const std::string& queue) const {
  const MemberId member = cluster_->tree.FindQueue(queue);
  if (member == kNone || !cluster_->tree.RootOf(member).fair) return std::nullopt;
  const double share = std::ceil(cluster_->ledger.Share(member) * kMilli - 1e-9);
  return share < 1e18 ? static_cast<std::int64_t>(share) : kSaturated;
}

double Engine::PastUseOf(const std::string& ns, const std::string& local_queue) const {
  return std::max(cluster_->past_use.Of(ns, local_queue).At(cluster_->now), 0.0);
}

std::map<std::string, std::string> Engine::HeldCards() const {
  std::map<std::string, std::string> cards;
  const auto add = [&](const Footprint& seat, const Waiter& waiter) {
    for (const CardPrint& print : seat.cards)
      cards.emplace(fleet().at(seat.node).node->cards[print.card].uuid, waiter.about.title);
  };
  for (const Claim& claim : cluster_->holds.claims) {
    for (const Placement& placement : claim.placements) add(placement.footprint, *claim.waiter);
  }
  for (const Reservation& reservation : cluster_->holds.reservations) {
    for (const Footprint& seat : reservation.seats) add(seat, *reservation.waiter);
  }
  return cards;
}

std::set<std::string> Engine::HeldNodes() const {
  std::set<std::string> nodes;
  const auto add = [&](const Footprint& seat) {
    if (seat.node != kNoNode) nodes.insert(fleet().at(seat.node).node->name);
  };
  for (const Claim& claim : cluster_->holds.claims) std::ranges::for_each(claim.placements, add, &Placement::footprint);
  for (const Reservation& reservation : cluster_->holds.reservations) std::ranges::for_each(reservation.seats, add);
  return nodes;
}

std::string Engine::FindTenant(const std::string& node, const std::set<std::string>& ignored) const {
  const NodeState* state = fleet().Find(node);
  for (const Holding* pod : cluster_->running.On(node)) {
    const bool is_stranded = state != nullptr && state->node->lost && pod->leaving != 0 && pod->run->about.foreign;
    if (!is_stranded && !ignored.contains(pod->pod)) return pod->pod;
  }
  return "";
}

const Allocation* Engine::AllocationOf(const std::string& pod) const {
  const Holding* holding = cluster_->running.Find(pod);
  return holding == nullptr ? nullptr : &holding->allocation;
}

std::vector<std::pair<std::string, const Allocation*>> Engine::Allocations() const {
  std::vector<std::pair<std::string, const Allocation*>> allocations;
  for (const Holding* pod : cluster_->running.All()) allocations.emplace_back(pod->pod, &pod->allocation);
  std::ranges::sort(allocations);
  return allocations;
}

std::int64_t Engine::running_pods() const { return cluster_->running.pod_count(); }

std::map<std::string, std::int64_t> Engine::CountWaiting() const {
  std::map<std::string, std::int64_t> counts;
  for (const auto& [request, line] : cluster_->waiting.lines()) {
    if (line.members > 0) counts[line.route.queue == nullptr ? "" : line.route.queue->name] += line.members;
  }
  return counts;
}

std::map<std::pair<std::string, std::string>, QueueLoad> Engine::CountLoads() const {
  std::map<std::pair<std::string, std::string>, QueueLoad> loads;
  for (const auto& [request, line] : cluster_->waiting.lines()) {
    if (line.members > 0 && line.route.queue != nullptr)
      loads[{request.ns, LocalQueueName(request.queue)}].waiting += line.members;
  }
  for (const Holding* pod : cluster_->running.All()) {
    if (pod->allocation.queue.empty()) continue;
    QueueLoad& load = loads[{pod->run->about.ns, LocalQueueName(pod->run->about.queue)}];
    load.running += pod->place == 0 ? 1 : 0;
    for (const Charge& charge : pod->allocation.charges)
      load.charges[{charge.flavor, charge.resource}] += charge.amount;
  }
  return loads;
}

bool Engine::WaitsForGpus() const { return cluster_->waiting.WantsGpus(); }

const ClusterQueue* Engine::QueueOf(const std::string& workload) const {
  const Waiter* waiter = cluster_->waiting.Find(workload);
  return waiter == nullptr ? nullptr : waiter->line->route.queue;
}

}  // namespace berth
