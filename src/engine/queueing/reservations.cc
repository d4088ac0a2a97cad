#include "engine/queueing/reservations.h"

#include <algorithm>

#include "engine/admission/admission.h"
#include "engine/explanation/diagnosis.h"
#include "engine/queueing/queue_order.h"
#include "engine/scaling/scale_up_simulation.h"

namespace berth::engine {
namespace {

constexpr size_t kMaxReservations = 16;
constexpr int kMaxFromOneSubQueue = 4;
// Limits reservations on the nodes that one job could use. Each further one leaves more cards idle, for less gain.
constexpr int kMaxOnSameNodes = 1;
constexpr Duration kFreshFor = std::chrono::minutes(10);

// Simulates running workloads ending, in the expected order, until the pending workload fits.
class Forecast {
 public:
  Forecast(ClusterState& cluster, PendingWorkload& pending, bool with_nodes)
      : cluster_(cluster),
        pending_(pending),
        candidates_(cluster.waiting.CandidatesOf(*pending.eq_class)),
        with_nodes_(with_nodes),
        quota_views_{{&cluster.settled}},
        trial_(cluster.placer, quota_views_),
        next_(cluster.running.ByExpectedEnd(cluster.now).begin()),
        end_(cluster.running.ByExpectedEnd(cluster.now).end()) {}

  std::optional<Reservation> Plan() {
    size_t too_few = 0;
    size_t enough = 0;
    for (; !FitsAfter(enough); enough = std::max<size_t>(1, enough + (enough + 1) / 2)) {
      if (ended_ < enough) return std::nullopt;
      too_few = enough;
    }
    for (enough = ended_; too_few + 1 < enough;) {
      const size_t middle = (too_few + enough) / 2;
      (FitsAfter(middle) ? enough : too_few) = middle;
    }
    EndFirst(enough);
    return Conclude();
  }

 private:
  void EndFirst(size_t count) {
    for (; order_.size() < count && next_ != end_; ++next_) {
      if (with_nodes_ || cluster_.SameTree(next_->second->queue, candidates_.queue)) order_.push_back(next_->second);
    }
    if (count < ended_) trial_.RollBackTo(trial_.mark() - (ended_ - count));
    for (ended_ = std::min(ended_, count); ended_ < std::min(count, order_.size());) trial_.Evict(*order_[ended_++]);
  }

  bool FitsAfter(size_t count) {
    EndFirst(count);
    return !Place().first.empty();
  }

  std::pair<std::vector<Placement>, Growth> Place() {
    if (Trial attempt(with_nodes_ ? cluster_.placer : cluster_.vacant, quota_views_); Admit(attempt, candidates_))
      return {attempt.Finish(), {}};
    if (!with_nodes_) return {};
    return FitWithGrowth(cluster_, pending_, quota_views_);
  }

  // Whether the workload would borrow quota, not counting later jobs of its own queue that started ahead of it.
  bool BorrowsWithoutPassers(const Debits& debits) {
    if (cluster_.settled.BorrowLevel(debits, std::ssize(pending_.pods)) == 0) return false;
    Ledger ledger = cluster_.settled;
    for (const auto& [key, admitted] : cluster_.running.In(candidates_.queue)) {
      if (admitted->evicted_in_trial || admitted->about.priority > pending_.about.priority ||
          admitted->about.arrival < pending_.about.arrival)
        continue;
      for (const AssignedPod* pod : admitted->pods) ledger.Book(pod->debits, pod->leaving != 0 ? 0 : -1);
    }
    return ledger.BorrowLevel(debits, std::ssize(pending_.pods)) > 0;
  }

  // A workload of unknown length is assumed to run on for a tenth of its age, an hour at most. That bounds how long
  // backfill can delay the reservation, and lets short jobs use cards that might otherwise stand idle for days.
  [[nodiscard]] Time SureToRunUntil(const AdmittedWorkload& admitted) const {
    if (!admitted.end_is_guessed) return admitted.expected_end;
    return cluster_.now + std::min<Duration>((cluster_.now - admitted.started) / 10, std::chrono::hours(1));
  }

  Reservation Conclude() {
    Reservation reservation{.pending = &pending_, .queue = candidates_.queue, .until = cluster_.now};
    reservation.stale_at = cluster_.now + kFreshFor;
    if (candidates_.queue != kNone) reservation.later = cluster_.settled;
    std::vector<NodeId> nodes;
    auto [placements, growth] = Place();
    reservation.growth = growth;
    for (Placement& placement : placements) {
      reservation.later.Book(placement.debits, 1);
      if (nodes.empty()) reservation.borrows = BorrowsWithoutPassers(placement.debits);
      nodes.push_back(placement.assignment.node);
      if (with_nodes_ && placement.assignment.node != kNoNode)
        reservation.assignments.push_back(std::move(placement.footprint));
    }
    std::ranges::sort(nodes);
    const auto is_in_the_way = [&](const AssignedPod* pod) {
      return std::ranges::binary_search(nodes, pod->footprint.node);
    };
    for (size_t i = 0; i < ended_; ++i) {
      const AdmittedWorkload& admitted = *order_[i];
      if (cluster_.SameTree(admitted.queue, candidates_.queue)) reservation.gone.push_back(admitted.serial);
      if (i + 1 == ended_ || std::ranges::any_of(admitted.pods, is_in_the_way))
        reservation.until = std::max(reservation.until, SureToRunUntil(admitted));
    }
    std::ranges::sort(reservation.gone);
    return reservation;
  }

  ClusterState& cluster_;
  PendingWorkload& pending_;
  const FlavorCandidates& candidates_;
  bool with_nodes_;
  QuotaViews quota_views_;
  Trial trial_;
  AdmittedWorkloads::ByEnd::const_iterator next_;
  AdmittedWorkloads::ByEnd::const_iterator end_;
  std::vector<const AdmittedWorkload*> order_;
  size_t ended_ = 0;
};

class Review {
 public:
  explicit Review(ClusterState& cluster) : cluster_(cluster), holds_(cluster.holds) {}

  void Run() {
    holds_.review_at = kFarFuture;
    std::list<Reservation> old = std::exchange(holds_.reservations, {});
    for (Reservation& reservation : old) reservation.BookNodes(cluster_.placer.fleet, false);
    holds_.BookNominations(cluster_.placer.fleet, true);
    cluster_.VacateTerminating(true);
    bool changed = false;
    for (const Starving& starving : FindStarving(old)) {
      if (holds_.reservations.size() == kMaxReservations) break;
      const auto had = std::ranges::find(old, starving.pending, &Reservation::pending);
      if (had != old.end() && IsSound(*had)) {
        holds_.reservations.splice(holds_.reservations.end(), old, had);
      } else if (auto made = Make(*starving.pending, had != old.end())) {
        holds_.reservations.push_back(std::move(*made));
        changed = true;
      } else {
        continue;
      }
      holds_.reservations.back().BookNodes(cluster_.placer.fleet, true);
      holds_.review_at = std::min(holds_.review_at, holds_.reservations.back().stale_at);
    }
    if (!old.empty()) cluster_.NoteOpening();
    cluster_.changes += changed ? 1 : 0;
  }

 private:
  struct Starving {
    // Sort key: guests last; workloads that need not borrow first; then priority; then those that already have a
    // reservation; then position in the sub-queue; then fair share, or else its user's past use.
    std::tuple<bool, bool, std::int64_t, bool, int, double> rank;
    PendingWorkload* pending;

    bool operator<(const Starving& other) const {
      return rank != other.rank ? rank < other.rank : QueueKey(*pending) < QueueKey(*other.pending);
    }
  };

  std::vector<Starving> FindStarving(const std::list<Reservation>& old) {
    std::vector<Starving> found;
    for (const auto& [number, sub_queue] : cluster_.waiting.sub_queues()) {
      const bool fair = sub_queue->queue != kNone && cluster_.tree.RootOf(sub_queue->queue).fair;
      int taken = 0;
      for (const auto& [turn, eq_class] : sub_queue->eq_classes) {
        PendingWorkload& pending = eq_class->first();
        const Time due = std::max(pending.about.since + *cluster_.settings.reserve_after, eq_class->next_reservation);
        if (due > cluster_.now) {
          holds_.review_at = std::min(holds_.review_at, due);
        } else if (cluster_.WhyOverCap(*eq_class) ||
                   (cluster_.IsStrict(sub_queue->queue) && HeadOf(cluster_, sub_queue->queue) != &pending)) {
          // A workload behind a StrictFIFO head could not use a reservation, which might block the head for ever.
          holds_.review_at = std::min(holds_.review_at, cluster_.now + kFreshFor);
        } else if (!WhyNeverFits(cluster_, *eq_class)) {
          found.push_back({{sub_queue->of_guests, !StaysWithinQuota(cluster_, *eq_class), turn.negated_priority,
                            std::ranges::count(old, &pending, &Reservation::pending) == 0, taken++,
                            fair ? cluster_.settled.Share(sub_queue->queue) : cluster_.PastUseOfUser(*sub_queue)},
                           &pending});
        }
        if (taken == kMaxFromOneSubQueue || cluster_.IsStrict(sub_queue->queue)) break;
      }
    }
    std::sort(found.begin(), found.end());
    return found;
  }

  bool HasQuota(PendingWorkload& pending) {
    const QuotaViews quota_views{{&cluster_.settled}};
    Trial trial(cluster_.vacant, quota_views);
    return pending.eq_class->sub_queue->queue == kNone ||
           Admit(trial, cluster_.waiting.CandidatesOf(*pending.eq_class));
  }

  bool MayHaveNodes(PendingWorkload& pending) {
    const auto could_use = [&](const Reservation& other) {
      if (other.assignments.empty()) return false;
      const PodSetCandidates& pod_set = cluster_.waiting.CandidatesOf(*pending.eq_class).pod_sets.front();
      return std::ranges::any_of(pod_set.flavor_assignments, [&](const FlavorAssignment& flavors) {
        return cluster_.placer.index.Contains(flavors.finder.reach(), other.assignments.front().node);
      });
    };
    return std::ranges::count_if(holds_.reservations, could_use) < kMaxOnSameNodes;
  }

  bool IsSound(const Reservation& reservation) {
    if (reservation.stale_at <= cluster_.now) return false;
    const bool may_have_nodes = MayHaveNodes(*reservation.pending);
    return reservation.assignments.empty() ? !may_have_nodes || !HasQuota(*reservation.pending) : may_have_nodes;
  }

  // A workload whose reserved quota has come free keeps it reserved, even while no more nodes may be reserved.
  std::optional<Reservation> Make(PendingWorkload& pending, bool had_one) {
    const bool has_quota = HasQuota(pending);
    const bool with_nodes = has_quota && MayHaveNodes(pending);
    if (has_quota && !with_nodes && (!had_one || pending.eq_class->sub_queue->queue == kNone)) return std::nullopt;
    auto reservation = Forecast(cluster_, pending, with_nodes).Plan();
    if (!reservation) {
      pending.eq_class->next_reservation = cluster_.now + kFreshFor;
      holds_.review_at = std::min(holds_.review_at, pending.eq_class->next_reservation);
    }
    return reservation;
  }

  ClusterState& cluster_;
  Holds& holds_;
};

bool BorrowsNothing(ClusterState& cluster, Ledger& ledger, EquivalenceClass& eq_class) {
  return std::ranges::all_of(cluster.waiting.CandidatesOf(eq_class).pod_sets, [&](const PodSetCandidates& pod_set) {
    return std::ranges::any_of(pod_set.flavor_assignments, [&](const FlavorAssignment& flavors) {
      return ledger.BorrowLevel(flavors.debits, pod_set.count) == 0;
    });
  });
}

// Whether the reserving workload would borrow: now, when its place is free, or after one that is ahead of it.
bool ReserverBorrows(ClusterState& cluster, Reservation& reservation) {
  const std::pair now(cluster.changes, cluster.settled.checksum());
  if (std::exchange(reservation.judged_at, now) == now) return reservation.would_borrow;
  EquivalenceClass& reserver = *reservation.pending->eq_class;
  const auto takes_its_quota = [&](Reservation& other) {
    return other.queue == reservation.queue && QueueKey(*other.pending) < QueueKey(*reservation.pending) &&
           !BorrowsNothing(cluster, other.later, reserver);
  };
  return reservation.would_borrow = reservation.borrows || !BorrowsNothing(cluster, cluster.ledger, reserver) ||
                                    !StaysWithinQuota(cluster, reserver) ||
                                    std::ranges::any_of(cluster.holds.reservations, takes_its_quota);
}

bool IsOwedMore(ClusterState& cluster, const SubQueue& sub_queue, const SubQueue& than) {
  const auto use = [&](const SubQueue& of) { return std::pair(cluster.PastUseOf(of), cluster.PastUseOfUser(of)); };
  if (sub_queue.queue == than.queue) return &sub_queue != &than && use(sub_queue) < use(than);
  if (!cluster.tree.RootOf(sub_queue.queue).fair) return false;
  const size_t fork = cluster.tree.Fork(sub_queue.queue, than.queue);
  return cluster.settled.Share(cluster.tree.member(sub_queue.queue).path[fork]) <
         cluster.settled.Share(cluster.tree.member(than.queue).path[fork]);
}

}  // namespace

bool StaysWithinQuota(ClusterState& cluster, EquivalenceClass& eq_class) {
  if (std::exchange(eq_class.quota_judged_at, cluster.settled.checksum()) != cluster.settled.checksum())
    eq_class.within_quota = BorrowsNothing(cluster, cluster.settled, eq_class);
  return eq_class.within_quota;
}

void ReviewReservations(ClusterState& cluster) {
  if (!cluster.settings.reserve_after) cluster.holds.review_at = kFarFuture;
  if (cluster.holds.review_at <= cluster.now) Review(cluster).Run();
}

bool EndsInTime(const ClusterState& cluster, const PendingWorkload& pending, const Reservation& reservation) {
  const auto safe = reservation.until > cluster.now ? cluster.durations.Safe(pending.about) : std::nullopt;
  return safe && cluster.now + safe->length <= reservation.until;
}

bool IsUndercut(const Reservation& reservation, const AssignedPod& pod) {
  const auto overdraws = [&](const Debit& debit) { return reservation.later.Available(debit.account) < 0; };
  return std::ranges::count(reservation.assignments, pod.footprint.node, &Footprint::node) > 0 ||
         (reservation.queue != kNone && std::ranges::any_of(pod.debits, overdraws));
}

bool Blocks(ClusterState& cluster, Reservation& reservation, const PendingWorkload& pending) {
  const SubQueue& sub_queue = *pending.eq_class->sub_queue;
  const SubQueue& theirs = *reservation.pending->eq_class->sub_queue;
  const bool related = cluster.SameTree(sub_queue.queue, theirs.queue);
  if (!related && reservation.assignments.empty()) return false;
  if (sub_queue.of_guests != theirs.of_guests) return sub_queue.of_guests && !EndsInTime(cluster, pending, reservation);
  const bool by_turns = sub_queue.queue == theirs.queue && sub_queue.user != theirs.user &&
                        pending.about.priority == reservation.pending->about.priority;
  if ((!by_turns && !(QueueKey(*reservation.pending) < QueueKey(pending))) || EndsInTime(cluster, pending, reservation))
    return false;
  if (!related && !by_turns) return true;
  if (sub_queue.queue != theirs.queue && StaysWithinQuota(cluster, *pending.eq_class) &&
      ReserverBorrows(cluster, reservation))
    return false;
  if (IsOwedMore(cluster, sub_queue, theirs)) return false;
  if (cluster.holds.is_overtaking) return true;
  if (std::ssize(reservation.blocked_sub_queues) <= sub_queue.number)
    reservation.blocked_sub_queues.resize(sub_queue.number + 1);
  reservation.blocked_sub_queues[sub_queue.number] = true;
  return true;
}

bool HasReservationYielded(ClusterState& cluster) {
  bool any = false;
  for (Reservation& reservation : cluster.holds.reservations) {
    for (const auto& [number, sub_queue] : cluster.waiting.sub_queues()) {
      if (number >= std::ssize(reservation.blocked_sub_queues) || !reservation.blocked_sub_queues[number]) continue;
      if (!IsOwedMore(cluster, *sub_queue, *reservation.pending->eq_class->sub_queue)) continue;
      reservation.blocked_sub_queues[number] = false;
      any = true;
    }
  }
  return any;
}

void ApplyHolds(ClusterState& cluster, const PendingWorkload& pending, QuotaViews& quota_views, bool vacate) {
  quota_views.assign(1, {&cluster.settled});
  cluster.holds.BookNominations(cluster.placer.fleet, true);
  cluster.VacateTerminating(vacate);
  for (Reservation& reservation : cluster.holds.reservations) {
    const bool binds = Blocks(cluster, reservation, pending);
    reservation.BookNodes(cluster.placer.fleet, binds);
    if (binds && cluster.SameTree(reservation.queue, pending.eq_class->sub_queue->queue))
      quota_views.push_back(reservation.quota_view());
  }
}

}  // namespace berth::engine
