#include "engine/preemption/reclaim_deadline.h"

#include <algorithm>

#include "engine/queueing/reservations.h"

namespace berth::engine {
namespace {

// The terminating pods that are on the nomination's nodes, or hold quota that it lacks.
std::vector<AssignedPod*> PodsInTheWay(const ClusterState& cluster, const Nomination& nomination) {
  std::set<NodeId> nodes;
  std::map<AccountId, Total> needed;
  for (const Placement& placement : nomination.placements) {
    nodes.insert(placement.assignment.node);
    for (const Debit& debit : placement.debits) needed[debit.account] += debit.amount;
  }
  std::set<int> short_pairs;
  for (const auto& [account, amount] : needed) {
    if (cluster.ledger.Available(account) < amount) short_pairs.insert(cluster.tree.account(account).pair);
  }
  const auto is_short = [&](const Debit& debit) {
    return short_pairs.contains(cluster.tree.account(debit.account).pair);
  };
  std::vector<AssignedPod*> pods;
  for (const auto& [serial, pod] : cluster.running.terminating()) {
    if (serial > nomination.last_terminating) break;
    if (nodes.contains(pod->footprint.node) ||
        (cluster.SameTree(pod->admitted->queue, nomination.pending->eq_class->sub_queue->queue) &&
         std::ranges::any_of(pod->debits, is_short)))
      pods.push_back(pod);
  }
  return pods;
}

// Whether the pod is on one of the nomination's nodes, but on none of its cards.
bool HoldsOtherCards(const AssignedPod& pod, const Nomination& nomination) {
  CardSet wanted = 0;
  for (const Placement& placement : nomination.placements) {
    if (placement.assignment.node != pod.footprint.node) continue;
    for (const CardFootprint& print : placement.footprint.cards) wanted |= CardBit(print.card);
  }
  const auto is_wanted = [&](const CardFootprint& print) { return (wanted & CardBit(print.card)) != 0; };
  return wanted != 0 && !pod.footprint.cards.empty() && std::ranges::none_of(pod.footprint.cards, is_wanted);
}

}  // namespace

bool IsGuestOrBorrower(const ClusterState& cluster, const AssignedPod& pod, const EquivalenceClass& to) {
  if (pod.admitted->is_guest) return !to.route.is_guest;
  const MemberId queue = to.sub_queue->queue;
  return pod.admitted->queue != queue && cluster.SameTree(pod.admitted->queue, queue) &&
         cluster.tree.member(queue).queue->preemption.reclaim != Victims::kNever &&
         (pod.is_reclaimed ||
          std::ranges::any_of(pod.debits, [&](const Debit& debit) { return cluster.ledger.Borrows(debit.account); }));
}

std::vector<Nomination*> FindBorrowersNominations(ClusterState& cluster, EquivalenceClass& eq_class) {
  const MemberId queue = eq_class.sub_queue->queue;
  if (queue == kNone || cluster.holds.nominations.empty()) return {};
  const Victims policy = cluster.tree.member(queue).queue->preemption.reclaim;
  const auto is_guests = [](const Nomination& each) { return each.pending->eq_class->route.is_guest; };
  if (!StaysWithinQuota(cluster, eq_class) && std::ranges::none_of(cluster.holds.nominations, is_guests)) return {};
  // A queue cannot both keep a pod for its long grace period, and have a place held for the same quota.
  std::map<AccountId, Total> lingering;
  for (const AssignedPod* pod : FindLingeringPods(cluster, eq_class)) {
    for (const Debit& debit : pod->debits) lingering[debit.account] += debit.amount;
  }
  const auto borrows = [&](const Placement& placement) {
    return std::ranges::any_of(placement.debits, [&](const Debit& debit) {
      return cluster.settled.Used(debit.account) + lingering[debit.account] >
             cluster.tree.account(debit.account).subtree;
    });
  };
  std::vector<Nomination*> found;
  for (Nomination& nomination : cluster.holds.nominations) {
    if (nomination.awaits_nodes()) continue;
    const EquivalenceClass& other = *nomination.pending->eq_class;
    const MemberId theirs = other.sub_queue->queue;
    const bool may_reclaim =
        policy == Victims::kAny || (policy != Victims::kNever && other.request->priority < eq_class.request->priority);
    if (other.route.is_guest || (may_reclaim && theirs != queue && cluster.SameTree(queue, theirs) &&
                                 std::ranges::any_of(nomination.placements, borrows)))
      found.push_back(&nomination);
  }
  if (!found.empty() && !StaysWithinQuota(cluster, eq_class))
    std::erase_if(found, [](const Nomination* each) { return !each->pending->eq_class->route.is_guest; });
  return found;
}

std::optional<Time> BudgetsHoldUntil(const ClusterState& cluster, const EquivalenceClass& eq_class) {
  if (!eq_class.owed_since || !eq_class.met_borrowers_budget) return std::nullopt;
  return *eq_class.owed_since + cluster.settings.reclaim_within / 2;
}

void NoteRefusal(ClusterState& cluster, EquivalenceClass& eq_class, bool by_budget) {
  const bool is_owed = by_budget || (eq_class.sub_queue->queue != kNone && StaysWithinQuota(cluster, eq_class));
  eq_class.owed_since = is_owed ? std::optional(eq_class.owed_since.value_or(cluster.now)) : std::nullopt;
}

bool MayOverrideBudgets(ClusterState& cluster, EquivalenceClass& eq_class, bool found) {
  if (!found) NoteRefusal(cluster, eq_class, eq_class.met_borrowers_budget);
  // The clock is the class's, but does not run for a workload before it came.
  if (eq_class.owed_since)
    eq_class.owed_since = std::clamp(eq_class.first().about.since, *eq_class.owed_since, cluster.now);
  if (found || !eq_class.met_borrowers_budget) return false;
  const Time until = *BudgetsHoldUntil(cluster, eq_class);
  if (until > cluster.now) cluster.retry_times.insert(until);
  return until <= cluster.now;
}

std::vector<const AssignedPod*> FindLingeringPods(const ClusterState& cluster, const EquivalenceClass& eq_class) {
  std::vector<const AssignedPod*> pods;
  for (const auto& [serial, pod] : cluster.running.terminating()) {
    if (pod->ends_by > cluster.now + cluster.settings.reclaim_within && !IsGuestOrBorrower(cluster, *pod, eq_class))
      pods.push_back(pod);
  }
  return pods;
}

void SetKillTime(ClusterState& cluster, const Nomination& nomination, bool has_new_victims) {
  PendingWorkload& pending = *nomination.pending;
  for (AssignedPod* pod : PodsInTheWay(cluster, nomination))
    pod->is_reclaimed |= IsGuestOrBorrower(cluster, *pod, *pending.eq_class);
  if (pending.kill_at && !has_new_victims) return;
  const Duration within = cluster.settings.reclaim_within;
  const Time began = pending.kill_at ? *pending.kill_at - within : pending.eq_class->owed_since.value_or(cluster.now);
  const Duration to_end_them = std::min<Duration>(within / 10, Seconds(15));
  pending.kill_at = std::max(began + within, cluster.now + within / 5) - to_end_them;
  cluster.retry_times.insert(*pending.kill_at);
}

void KillOverduePods(ClusterState& cluster, const Nomination& nomination, Plan& plan) {
  if (nomination.pending->kill_at.value_or(kFarFuture) > cluster.now) return;
  for (AssignedPod* pod : PodsInTheWay(cluster, nomination)) {
    if (!pod->is_killed && IsGuestOrBorrower(cluster, *pod, *nomination.pending->eq_class)) {
      pod->is_killed = true;
      plan.kills.push_back(pod->pod);
    }
  }
}

Time LatestStart(const ClusterState& cluster, const Nomination& nomination) {
  const PendingWorkload& pending = *nomination.pending;
  Time latest = cluster.now;
  for (const AssignedPod* pod : PodsInTheWay(cluster, nomination)) {
    const bool is_killed = pending.kill_at && IsGuestOrBorrower(cluster, *pod, *pending.eq_class);
    if (!is_killed && HoldsOtherCards(*pod, nomination)) continue;
    latest = std::max(latest, is_killed ? std::min(pod->ends_by, *pending.kill_at) : pod->ends_by);
  }
  return latest;
}

}  // namespace berth::engine
