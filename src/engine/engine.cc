#include "engine/engine.h"

#include <algorithm>
#include <cassert>

#include "engine/adoption.h"
#include "engine/decision.h"
#include "engine/moving/emptying.h"
#include "engine/moving/moves.h"

namespace berth::engine {
namespace {

void Reassign(ClusterState& cluster, AssignedPod& pod, Footprint footprint) {
  cluster.IndexPod(pod, -1);
  footprint.pod_class = std::move(pod.footprint.pod_class);
  pod.footprint = std::move(footprint);
  cluster.IndexPod(pod, 1);
}

const DisruptionBudget& BudgetNamed(ClusterState& cluster, const std::string& name) {
  DisruptionBudget& budget = cluster.budgets[name];
  if (!budget) budget = std::make_shared<std::int64_t>(0);
  return budget;
}

bool Drains(const Policy& policy) {
  const auto drains = [](const auto& entry) { return entry.second.stop == StopPolicy::kHoldAndDrain; };
  return std::ranges::any_of(policy.cluster_queues, drains) ||
         std::ranges::any_of(policy.local_queues,
                             [&](const auto& ns) { return std::ranges::any_of(ns.second, drains); });
}

// The node as it will be once its faults are mended and, with `recovers`, it is back in service.
std::shared_ptr<const Node> InGoodOrder(const std::shared_ptr<const Node>& node, bool recovers) {
  const auto is_sound = [](const Card& card) { return card.usable() && card.failed_slices == 0; };
  const auto is_passing = [](const Taint& taint) {
    return taint.key.starts_with("node.kubernetes.io/") || taint.key == kShutdownTaint;
  };
  const bool comes_back = (recovers || node->maintenance.from != kFarFuture) &&
                          (!node->departure.empty() || std::ranges::any_of(node->taints, is_passing));
  if (std::ranges::all_of(node->cards, is_sound) && node->no_mps.empty() && !comes_back &&
      node->maintenance.from == kFarFuture)
    return node;
  Node sound = *node;
  sound.maintenance = {};
  sound.no_mps.clear();
  for (Card& card : sound.cards) {
    card.outside.clear();
    card.fault.clear();
    card.withheld.clear();
    card.failed_slices = 0;
  }
  if (comes_back) {
    std::erase_if(sound.taints, is_passing);
    sound.departure.clear();
    sound.lost = sound.is_closed = false;
  }
  return std::make_shared<const Node>(std::move(sound));
}

}  // namespace

Engine::Engine(const Settings& settings) : cluster_(std::make_unique<ClusterState>(settings)) {}
Engine::~Engine() = default;

void Engine::SetTime(Time now) {
  cluster_->now = std::max(cluster_->now, now);
  if (cluster_->running.NoteCheckpoints(cluster_->now)) ++cluster_->changes;
  ReviewSpend();
  ReviewMaintenance();
}

void Engine::ReviewMaintenance() {
  ClusterState& cluster = *cluster_;
  if (!cluster.maintenance.TakeReview(cluster.now)) return;
  std::vector<PendingWorkload*> all = cluster.waiting.InOrder();
  for (const Nomination& nomination : cluster.holds.nominations) all.push_back(nomination.pending);
  for (PendingWorkload* pending : all) {
    const Time ends_by = cluster.maintenance.EndsBy(pending->about, cluster.now);
    cluster.maintenance.ScheduleReview(pending->about, ends_by);
    if (ends_by == pending->eq_class->request->pod_set_requests.front().demand.rules.ends_by) continue;
    Workload workload = Reassemble(*pending);
    cluster.maintenance.Fit(workload, cluster.now);
    NewWorkload anew = PendingQueue::Split(std::move(workload));
    anew.pending.ready_since = pending->ready_since;
    cluster.DropHolds(*pending);
    cluster.waiting.Remove(*pending);
    cluster.waiting.Add(std::move(anew));
    cluster.NoteOpening();
    cluster.wake = cluster.now;
  }
}

void Engine::ReviewSpend() {
  if (!cluster_->limits.Review(cluster_->now)) return;
  NoteRebuilding();
  cluster_->waiting.Reroute();
  cluster_->wake = cluster_->now;
}

void Engine::NoteRebuilding() {
  cluster_->DropAllHolds();
  cluster_->NoteOpening();
  cluster_->rebuilt_at = cluster_->changes;
  ++cluster_->turnover;
}

void Engine::SetPolicy(Policy policy) {
  ClusterState& cluster = *cluster_;
  NoteRebuilding();
  cluster.policy = std::move(policy);
  cluster.placer.affinity_index.SetNamespaces(cluster.policy.namespace_labels);
  cluster.vacant.affinity_index.SetNamespaces(cluster.policy.namespace_labels);
  cluster.scale_up.arrivals().affinity_index.SetNamespaces(cluster.policy.namespace_labels);
  cluster.tree = QuotaTree(cluster.policy);
  cluster.ledger = cluster.settled = cluster.nominated_quota = Ledger(cluster.tree);
  cluster.limits.SetLimits(cluster.policy.usage_limits);
  cluster.limits.Review(cluster.now);
  cluster.waiting.Reroute();
  for (AssignedPod* pod : cluster.running.All()) {
    pod->debits = cluster.DebitsOwedBy(*pod);
    if (pod->mobility) pod->mobility->finder.reset();
    cluster.ledger.Book(pod->debits, 1);
    cluster.settled.Book(pod->debits, pod->leaving != 0 ? 0 : 1);
    if (pod->place == 0)
      cluster.running.Amend(*pod->admitted, [&](AdmittedWorkload& admitted) {
        admitted.queue = cluster.tree.FindQueue(pod->allocation.queue);
        admitted.is_guest = cluster.IsGuest(admitted.about, pod->allocation);
      });
  }
  cluster.drains = cluster.drain_due = Drains(cluster.policy);
}

void Engine::SetNode(const std::shared_ptr<const Node>& node) {
  NoteRebuilding();
  Fleet& fleet = cluster_->placer.fleet;
  const bool had_several_fabrics = fleet.has_several_fabrics();
  for (const AssignedPod* pod : cluster_->running.On(node->name)) fleet.BookClaims(pod->footprint, -1);
  fleet.Set(node);
  cluster_->maintenance.SetStart(node->name, node->maintenance.from);
  if (fleet.has_several_fabrics() != had_several_fabrics) cluster_->waiting.Reroute();
  for (AssignedPod* pod : cluster_->running.On(node->name)) {
    Reassign(*cluster_, *pod, fleet.FootprintOf(pod->allocation));
    fleet.Book(pod->footprint, 1);
    cluster_->Reprice(*pod);
  }
  const std::shared_ptr<const Node> sound = InGoodOrder(node, cluster_->settings.nodes_recover);
  cluster_->faults_due |= !node->departure.empty() || sound != node;
  cluster_->vacant.fleet.Set(sound);
}

void Engine::RemoveNode(const std::string& name) {
  NoteRebuilding();
  Fleet& fleet = cluster_->placer.fleet;
  for (AssignedPod* pod : cluster_->running.On(name)) {
    fleet.BookClaims(pod->footprint, -1);
    Reassign(*cluster_, *pod, {.claims = pod->footprint.claims, .queue = pod->footprint.queue});
  }
  const bool had_several_fabrics = fleet.has_several_fabrics();
  fleet.Remove(name);
  for (const AssignedPod* pod : cluster_->running.On(name)) fleet.BookClaims(pod->footprint, 1);  // Network devices.
  cluster_->maintenance.SetStart(name, kFarFuture);
  if (fleet.has_several_fabrics() != had_several_fabrics) cluster_->waiting.Reroute();
  cluster_->vacant.fleet.Remove(name);
}

void Engine::SetSupply(Supply supply) {
  NoteRebuilding();
  for (const ComingNode& node : supply.coming) cluster_->nominees.push_back(node.workload);
  cluster_->scale_up.Set(std::move(supply), cluster_->vacant.fleet);
}

void Engine::Submit(Workload workload) {
  ClusterState& cluster = *cluster_;
  assert(!workload.pod_sets.empty());
  if (workload.arrival > last_arrival_) {
    last_arrival_ = workload.arrival;
    if (cluster.reversals.size() > 0) cluster.NoteOpening();
    ++cluster.turnover;
  }
  cluster.ImposeTimes(workload);
  cluster.maintenance.Fit(workload, cluster.now);
  NewWorkload new_workload = PendingQueue::Split(std::move(workload));
  const PendingWorkload& pending = new_workload.pending;
  const Request& request = new_workload.request;
  // Only of the workloads that an engine finds at its start is the past unknown.
  new_workload.pending.ready_since = cluster.passes == 0 ? pending.about.since : cluster.now;
  if (PendingWorkload* old = cluster.waiting.Find(pending.about.id)) {
    if (!old->eq_class->request->blocked) new_workload.pending.ready_since = old->ready_since;
    const auto terms = [](const PendingWorkload& of) {
      return std::tie(of.pods, of.about.arrival, of.about.limit, of.about.imposed_limit, of.about.since);
    };
    if (*old->eq_class->request == request && terms(*old) == terms(pending)) return;
    if (old->aside) new_workload.pending.kill_at = old->kill_at;
    Withdraw(pending.about.id);
  } else {
    for (const PodSetRequest& pod_set_request : request.pod_set_requests)
      cluster.placer.packer->See(pod_set_request.demand, pod_set_request.count);
  }
  NoteReplacement(cluster, pending.about);
  if (pending.about.nominated) cluster.nominees.push_back(pending.about.id);
  if (!cluster.holds.nominations.empty()) cluster.late_arrivals.push_back(pending.about.id);
  if (const auto after = cluster.settings.reserve_after)
    cluster.holds.review_at = std::min(cluster.holds.review_at, pending.about.since + *after);
  cluster.waiting.Add(std::move(new_workload));
}

void Engine::Withdraw(const std::string& workload) {
  PendingWorkload* pending = cluster_->waiting.Find(workload);
  if (pending == nullptr) return;
  cluster_->reversals.Erase(pending->about.arrival);
  cluster_->DropHolds(*pending);
  cluster_->waiting.Remove(*pending);
}

void Engine::Adopt(FoundPod pod) {
  ClusterState& cluster = *cluster_;
  AssignedPod* known = cluster.running.Find(pod.id);
  if (known != nullptr && known->allocation == pod.allocation) {
    if (!pod.leaving) return;
    cluster.MarkLeaving(*known);
    known->ends_by = pod.ends_by.value_or(known->ends_by);
    cluster.OnPodsChanged();
    return;
  }
  const Time started = std::min(pod.started, cluster.now);
  const Time counted_until = known != nullptr ? cluster.now : started;
  Release(pod.id);
  if (pod.demand) cluster.placer.packer->See(*pod.demand, 1);
  AssignedPod assigned_pod{pod.id, pod.allocation ? std::move(*pod.allocation) : InferAllocation(pod, cluster)};
  assigned_pod.footprint = cluster.placer.fleet.FootprintOf(assigned_pod.allocation);
  assigned_pod.footprint.pod_class = cluster.placer.affinity_index.PodClassOf(pod.constraints);
  assigned_pod.debits = DebitsOf(cluster.tree, assigned_pod.allocation);
  pod.of.limit = ShorterLimit(pod.of.limit, assigned_pod.allocation.time_limit);
  if (!pod.of.eviction_group.empty()) assigned_pod.submitted_as = pod.of.id;
  const bool is_guest = cluster.IsGuest(pod.of, assigned_pod.allocation);
  AdmittedWorkload& admitted = cluster.running.Open(
      std::move(pod.of), cluster.tree.FindQueue(assigned_pod.allocation.queue), is_guest, started, cluster.now);
  cluster.Occupy(admitted, std::move(assigned_pod), counted_until, pod.leaving);
  if (pod.ends_by) admitted.pods.back()->ends_by = *pod.ends_by;
  cluster.drain_due = cluster.drains;
  cluster.faults_due = true;
  cluster.OnPodsChanged();
}

void Engine::SetCards(const std::string& pod, std::vector<HeldCard> cards) {
  AssignedPod* assigned_pod = cluster_->running.Find(pod);
  if (assigned_pod == nullptr || assigned_pod->allocation.cards == cards) return;
  Fleet& fleet = cluster_->placer.fleet;
  fleet.Book(assigned_pod->footprint, -1);
  assigned_pod->allocation.cards = std::move(cards);
  Reassign(*cluster_, *assigned_pod, fleet.FootprintOf(assigned_pod->allocation));
  fleet.Book(assigned_pod->footprint, 1);
  cluster_->NoteOpening();
}

void Engine::SetClaims(const std::string& pod, std::vector<HeldClaim> claims) {
  if (AssignedPod* assigned_pod = cluster_->running.Find(pod)) cluster_->SetClaims(*assigned_pod, std::move(claims));
}

void Engine::SetConstraints(const std::string& pod, const SharedPodConstraints& constraints) {
  AssignedPod* assigned_pod = cluster_->running.Find(pod);
  auto pod_class = assigned_pod != nullptr ? cluster_->placer.affinity_index.PodClassOf(constraints) : nullptr;
  if (assigned_pod == nullptr || assigned_pod->footprint.pod_class == pod_class) return;
  cluster_->IndexPod(*assigned_pod, -1);
  const bool had_one = std::exchange(assigned_pod->footprint.pod_class, std::move(pod_class)) != nullptr;
  cluster_->IndexPod(*assigned_pod, 1);
  ++cluster_->changes;
  if (had_one) {
    cluster_->NoteOpening();
  } else {
    cluster_->OnPodsChanged();
  }
}

void Engine::SetAllowedDisruptions(const std::string& budget, std::int64_t pods) {
  if (std::exchange(*BudgetNamed(*cluster_, budget), pods) >= pods) return;
  cluster_->drain_due = cluster_->drains;
  ++cluster_->changes;
  if (cluster_->running.has_movable()) cluster_->NoteOpening();
}

void Engine::SetDisruptionBudgets(const std::string& pod, const Strings& budgets) {
  AssignedPod* assigned_pod = cluster_->running.Find(pod);
  if (assigned_pod == nullptr || (budgets.empty() && assigned_pod->budgets.empty())) return;
  assigned_pod->budgets.clear();
  for (const std::string& name : budgets) assigned_pod->budgets.push_back(BudgetNamed(*cluster_, name));
  assigned_pod->admitted->guarded = true;
  cluster_->drain_due = cluster_->drains;
  ++cluster_->changes;
}

void Engine::SetMovable(const std::string& pod, std::optional<Demand> demand) {
  AssignedPod* assigned_pod = cluster_->running.Find(pod);
  if (assigned_pod == nullptr || (assigned_pod->mobility ? assigned_pod->mobility->demand == demand : !demand)) return;
  cluster_->running.SetMobility(*assigned_pod, demand ? std::make_shared<Mobility>(std::move(*demand)) : nullptr);
  cluster_->NoteOpening();
}

bool Engine::MayEmpty(const std::string& node, const std::set<std::string>& ignored) const {
  return !FindPodsToMoveOff(*cluster_, node, ignored).empty();
}

void Engine::ProposeEmptying(const std::string& node, const std::set<std::string>& ignored) {
  cluster_->to_empty[node] = FindPodsToMoveOff(*cluster_, node, ignored);
}

void Engine::CancelEviction(const std::string& pod) {
  ClusterState& cluster = *cluster_;
  AssignedPod* terminating_pod = cluster.running.Find(pod);
  if (terminating_pod == nullptr || terminating_pod->leaving == 0) return;
  AdmittedWorkload was = *terminating_pod->admitted;
  for (Move& move : cluster.holds.moves) {
    if (move.job == JobKeyOf(was.about) && move.replacement.empty()) move.expires = cluster.now;
  }
  AssignedPod assigned_pod = *terminating_pod;
  assigned_pod.leaving = 0;
  assigned_pod.is_reclaimed = assigned_pod.is_killed = false;
  cluster.Release(*terminating_pod, cluster.now);
  AdmittedWorkload& admitted =
      cluster.running.Open(std::move(was.about), was.queue, was.is_guest, was.started, cluster.now);
  admitted.guarded = was.guarded;
  cluster.Occupy(admitted, std::move(assigned_pod), cluster.now, false);
  cluster.faults_due = true;
}

void Engine::SetPriorities(const std::string& workload, std::int64_t priority, std::int64_t pod_priority) {
  AdmittedWorkload* admitted = cluster_->running.FindWorkload(workload);
  if (admitted == nullptr || (admitted->about.priority == priority && admitted->about.pod_priority == pod_priority))
    return;
  cluster_->running.Amend(*admitted, [&](AdmittedWorkload& same) {
    same.about.priority = priority;
    same.about.pod_priority = pod_priority;
  });
  ++cluster_->changes;
}

void Engine::SetLimit(const std::string& pod, Duration limit) {
  const AssignedPod* assigned_pod = cluster_->running.Find(pod);
  if (assigned_pod != nullptr) limit = ShorterLimit(limit, assigned_pod->allocation.time_limit);
  if (assigned_pod == nullptr || assigned_pod->admitted->about.limit == limit) return;
  cluster_->running.SetLimit(*assigned_pod->admitted, limit, cluster_->now);
  for (Reservation& reservation : cluster_->holds.reservations)
    cluster_->holds.review_at = reservation.stale_at = cluster_->now;
  ++cluster_->changes;
}

void Engine::Release(const std::string& pod, Ending ending, Time ended) {
  ClusterState& cluster = *cluster_;
  AssignedPod* assigned_pod = cluster.running.Find(pod);
  if (assigned_pod == nullptr) return;
  const AdmittedWorkload& admitted = *assigned_pod->admitted;
  if (assigned_pod->leaving == 0) {
    ++cluster.turnover;
    cluster.reversals.Erase(admitted.about.arrival);
  }
  if (ending == Ending::kEndedOnItsOwn && admitted.pods.size() == 1)
    cluster.durations.Note(admitted.about, std::clamp(ended, admitted.started, cluster.now) - admitted.started);
  cluster.Release(*assigned_pod, std::clamp(ended, admitted.started, cluster.now));
}

void Engine::Recall(const PastPod& pod) {
  ClusterState& cluster = *cluster_;
  if (pod.ended_on_its_own) cluster.durations.Note(pod.of, pod.ended - pod.started);
  cluster.past_use.Add(pod.of, WeighUse(pod.milli_gpus, pod.milli_cpus), pod.started, cluster.now);
  cluster.past_use.Add(pod.of, -WeighUse(pod.milli_gpus, pod.milli_cpus), pod.ended, cluster.now);
}

UseRecord Engine::RecordUse() const {
  return {cluster_->now, cluster_->limits.Record(cluster_->now), cluster_->past_use.Record(cluster_->now)};
}

void Engine::RestoreUse(const UseRecord& record) {
  cluster_->limits.Restore(record, cluster_->now);
  cluster_->past_use.Restore(record, cluster_->now);
}

void Engine::LearnFrom(const Learned& other) {
  cluster_->durations = other.durations;
  cluster_->past_use = other.past_use;
  cluster_->limits = other.limits;
  cluster_->waiting.Reroute();
  for (const AssignedPod* pod : cluster_->running.All()) cluster_->running.Reconsider(*pod->admitted, cluster_->now);
}

void Engine::Foresee(const std::vector<Demand>& pods) { cluster_->placer.packer->Foresee(pods); }

Plan Engine::Decide(Waits waits) {
  ReviewSpend();
  ReviewMaintenance();
  cluster_->placer.packer->Learn();
  return engine::Decide(*cluster_, waits == Waits::kList);
}

Time Engine::next_wake() const {
  // A review may move a reservation, which frees what it held.
  const ClusterState& cluster = *cluster_;
  return std::min({cluster.wake, cluster.maintenance.next_review(),
                   cluster.holds.reservations.empty() ? kFarFuture : cluster.holds.review_at,
                   cluster.retry_times.empty() ? kFarFuture : *cluster.retry_times.begin(),
                   cluster.waiting.WantsGpus() ? cluster.limits.next_review() : kFarFuture});
}

}  // namespace berth::engine
