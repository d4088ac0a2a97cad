#include "engine/preemption/loss.h"

#include <algorithm>

namespace berth::engine {
namespace {

using Minutes = std::chrono::duration<double, std::ratio<60>>;

// A job without GPUs counts as a thousandth of one.
double WeightOf(const PendingWorkload& pending) {
  return static_cast<double>(std::max<std::int64_t>(CountMilliGpus(*pending.eq_class->request), 1));
}

double MinutesWaited(const PendingWorkload& pending, Time now) {
  return std::max(Minutes(now - pending.ready_since).count(), 0.0);
}

// Changes whenever the class comes within the quota of its queue, or of a cohort above it.
int SumBorrowLevels(ClusterState& cluster, EquivalenceClass& eq_class) {
  int sum = 0;
  Debits one(1);
  for (const PodSetCandidates& pod_set : cluster.waiting.CandidatesOf(eq_class).pod_sets) {
    for (const FlavorAssignment& flavors : pod_set.flavor_assignments) {
      for (const Debit& debit : flavors.debits) {
        one.front() = debit;
        sum += cluster.settled.BorrowLevel(one, pod_set.count);
      }
    }
  }
  return sum;
}

}  // namespace

Total LossOf(const VictimList& victims, Time now) {
  Total loss = 0;
  for (const Victim& victim : victims) loss += LossOf(*victim.admitted, now);
  return loss;
}

Total AffordableLoss(const ClusterState& cluster, const PendingWorkload& pending) {
  const std::optional<std::int64_t> patience = cluster.settings.patience;
  if (patience.value_or(0) == 0) return patience ? kSaturated : 0;
  return static_cast<Total>(WeightOf(pending) * MinutesWaited(pending, cluster.now)) / *patience;
}

std::optional<Time> PostponeEviction(const ClusterState& cluster, const PendingWorkload& pending,
                                     const VictimList& victims) {
  constexpr Minutes kLongest = std::chrono::days(365);
  const auto patience = static_cast<double>(cluster.settings.patience.value_or(0));
  double gain_per_minute = WeightOf(pending);
  double lacking = -gain_per_minute * MinutesWaited(pending, cluster.now);
  Time all_saved = cluster.now;
  for (const auto& [admitted, reason] : victims) {
    if (reason != PreemptionReason::kFairSharing || admitted->unsaved_since > cluster.now) continue;
    lacking += patience * static_cast<double>(LossOf(*admitted, cluster.now));
    gain_per_minute -= patience * static_cast<double>(admitted->CountMilliGpus());
    // Only a single victim is sure to have nothing unsaved at some time.
    const std::optional<Duration> period = admitted->about.checkpoint_every;
    all_saved = period && all_saved == cluster.now ? admitted->unsaved_since + *period : kFarFuture;
  }
  if (lacking <= 0) return std::nullopt;
  if (lacking >= gain_per_minute * kLongest.count()) return all_saved;
  return std::min(all_saved, cluster.now + std::chrono::ceil<std::chrono::minutes>(Minutes(lacking / gain_per_minute)));
}

// A short pause matters little to a job that has waited long, and spares a search at every change.
void NotePostponement(ClusterState& cluster, EquivalenceClass& eq_class, Time until) {
  const Duration pause =
      std::clamp<Duration>((cluster.now - eq_class.first().ready_since) / 20, Seconds(1), std::chrono::minutes(10));
  eq_class.postponement = {until, cluster.now + pause, cluster.changes, SumBorrowLevels(cluster, eq_class)};
  cluster.wake = std::min(cluster.wake, NextSearchAfterPostponement(cluster, eq_class));
}

Time NextSearchAfterPostponement(ClusterState& cluster, EquivalenceClass& eq_class) {
  const auto& [until, pause_ends, changes, borrow_levels] = *eq_class.postponement;
  if (changes == cluster.changes) return std::min(until, std::max(pause_ends, cluster.running.next_checkpoint()));
  return borrow_levels == SumBorrowLevels(cluster, eq_class) ? std::min(until, pause_ends) : cluster.now;
}

}  // namespace berth::engine
