#include "engine/preemption/place_search.h"

#include <algorithm>

#include "engine/preemption/reclaim_deadline.h"
#include "engine/queueing/reservations.h"

namespace berth::engine {

// `staying` are terminating pods whose place is not to be counted on.
std::optional<Preemption> PlaceSearch::Search(PendingWorkload& pending,
                                              const std::vector<const AssignedPod*>& staying) {
  ApplyHolds(cluster_, pending, quota_views_);
  for (const AssignedPod* pod : staying) cluster_.placer.fleet.Book(pod->footprint, 1);
  auto found = FindVictimsIn(pending, quota_views_);
  if (!found) found = ReclaimFromUnderReservations(pending);
  for (const AssignedPod* pod : staying) cluster_.placer.fleet.Book(pod->footprint, -1);
  return found;
}

std::optional<Preemption> PlaceSearch::FindPlace(PendingWorkload& pending, std::vector<Nomination*>& lifted) {
  EquivalenceClass& eq_class = *pending.eq_class;
  eq_class.met_budget = eq_class.met_borrowers_budget = false;
  eq_class.min_run_time_ends.reset();
  const std::vector<const AssignedPod*> lingering = FindLingeringPods(cluster_, eq_class);
  auto found = Search(pending, lingering);
  if (!found) lifted = FindBorrowersNominations(cluster_, eq_class);
  for (const Nomination* nomination : lifted) cluster_.BookNomination(*nomination, -1);
  cluster_.holds.is_overtaking = !lifted.empty();
  if (!lifted.empty()) found = Search(pending, lingering);
  if (MayOverrideBudgets(cluster_, eq_class, found.has_value())) {
    eq_class.overrides_budgets = true;
    found = Search(pending, lingering);
    eq_class.overrides_budgets = false;
  } else if (!found && eq_class.met_borrowers_budget) {
    return std::nullopt;
  }
  // To wait out a long grace period is better only than to evict work that is within its rights.
  if (lingering.empty() || (found && std::ranges::all_of(found->victims, TakesBack, &Victim::preemption_reason)))
    return found;
  auto later = Search(pending, {});
  return later ? std::move(later) : std::move(found);
}

// Lets a queue reclaim its own quota from a borrower, even if a reservation is waiting for that borrower's nodes.
std::optional<Preemption> PlaceSearch::ReclaimFromUnderReservations(PendingWorkload& pending) {
  std::list<Reservation>& reservations = cluster_.holds.reservations;
  const MemberId queue = pending.eq_class->sub_queue->queue;
  if (queue == kNone || cluster_.tree.member(queue).queue->preemption.reclaim == Victims::kNever ||
      std::ranges::none_of(reservations, &Reservation::booked) || !StaysWithinQuota(cluster_, *pending.eq_class)) {
    return std::nullopt;
  }
  for (Reservation& reservation : reservations) reservation.BookNodes(cluster_.placer.fleet, false);
  quota_views_.assign(1, {&cluster_.settled});
  auto found = FindVictimsIn(pending, quota_views_);
  if (!found || std::ranges::none_of(found->victims, TakesBack, &Victim::preemption_reason)) return std::nullopt;
  found->undercuts_reservations = true;
  return found;
}

}  // namespace berth::engine
