#include "engine/cluster.h"

#include <algorithm>

#include "engine/queueing/reservations.h"

namespace berth {
namespace {

std::int64_t MilliGpusOf(const Holding& holding, const Fleet& fleet) {
  Total milli = AmountOf(holding.allocation.resources, kGpu);
  for (const auto& [card, part, bytes, user, suspect] : holding.footprint.cards) {
    const Bytes whole = fleet.at(holding.footprint.node).node->cards[card].memory;
    milli += bytes >= whole ? kMilli : (Total{bytes.value} * kMilli + whole.value - 1) / whole.value;
  }
  return Saturate(milli);
}

std::int64_t UseOf(const Holding& holding) {
  return WeighUse(holding.milli_gpus, AmountOf(holding.allocation.resources, kCpu));
}

}  // namespace

std::int64_t WeighUse(std::int64_t milli_gpus, std::int64_t milli_cpus) {
  return Saturate(Total{milli_gpus} + milli_cpus / 100);
}

Cluster::Cluster(const Settings& chosen) : settings(chosen), placer(chosen.packing), past_use(chosen.usage_half_life) {
  vacant.census.imagines_pods = true;
}

void Cluster::BookFuture(const Run& run, const Debits& debits, int sign) {
  settled.Book(debits, sign);
  for (Reservation& reservation : holds.reservations) {
    if (SameTree(reservation.queue, run.queue) && reservation.book().Counts(run)) reservation.later.Book(debits, sign);
  }
}

// A reservation rests on when the pods in its way will end.
void Cluster::NoteEarlyEnd(const Holding& holding) {
  for (Reservation& reservation : holds.reservations) {
    const bool in_its_way = reservation.seats.empty()
                                ? SameTree(reservation.queue, holding.run->queue)
                                : std::ranges::count(reservation.seats, holding.footprint.node, &Footprint::node) > 0;
    if (in_its_way) holds.review_at = reservation.stale_at = now;
  }
}

void Cluster::Occupy(Run& run, Holding&& holding, Time since, bool leaving) {
  holding.milli_gpus = MilliGpusOf(holding, placer.fleet);
  placer.fleet.Book(holding.footprint, 1);
  ledger.Book(holding.debits, 1);
  if (!leaving) BookFuture(run, holding.debits, 1);
  past_use.Of(run.about.ns, run.about.queue).Add(UseOf(holding), since, now);
  Enrol(running.Add(run, std::move(holding), leaving), 1);
  ++changes;
}

void Cluster::MarkLeaving(Holding& holding) {
  if (holding.leaving != 0) return;
  BookFuture(*holding.run, holding.debits, -1);
  running.MarkLeaving(holding);
  placer.census.Book(holding.footprint, -1, 1);
  holding.SpendBudgets(1);
  if (leavers_vacated_) placer.fleet.Book(holding.footprint, -1);
  ++changes;
}

void Cluster::Release(Holding& holding) {
  const Run& run = *holding.run;
  placer.fleet.Book(holding.footprint, -1);
  Enrol(holding, -1);
  ledger.Book(holding.debits, -1);
  if (holding.leaving == 0) BookFuture(run, holding.debits, -1);
  past_use.Of(run.about.ns, run.about.queue).Add(-UseOf(holding), now, now);
  if (now + std::chrono::minutes(1) < run.expected_end) NoteEarlyEnd(holding);
  running.Remove(holding);
  NoteOpening();
}

Run& Cluster::Start(Waiter& waiter, std::vector<Placement> placements) {
  const bool reserved = std::ranges::count(holds.reservations, &waiter, &Reservation::waiter) > 0;
  DropHolds(waiter);
  const MemberId queue = waiter.line->lane->queue;
  std::vector<Reservation*> in_time;
  std::vector<Reservation*> passed;
  for (Reservation& reservation : holds.reservations) {
    if (EndsInTime(*this, waiter, reservation)) {
      in_time.push_back(&reservation);
    } else if (!reservation.booked) {
      passed.push_back(&reservation);
    }
  }
  waiter.line->letdowns.clear();
  Waiter started = waiting.Remove(waiter);
  Run& run = running.Open(std::move(started.about), queue, now, now);
  if (reserved && run.pods.empty()) run.senior_since = run.about.since;
  for (Reservation* reservation : in_time) {
    if (run.pods.empty()) reservation->gone.push_back(run.serial);
  }
  auto pod = started.pods.begin();
  std::int64_t use = 0;
  for (Placement& placement : placements) {
    Holding holding{std::move(*pod++),
                    placement.option->finder.Allocate(*placer.fleet.at(placement.seat.node).node, placement.seat),
                    std::move(placement.footprint), std::move(placement.debits)};
    if (queue != kNone) holding.allocation.queue = tree.member(queue).name;
    holding.allocation.charges.reserve(holding.debits.size());
    for (const auto& [account, amount] : holding.debits)
      holding.allocation.charges.push_back({tree.account(account).flavor, tree.account(account).resource, amount});
    Occupy(run, std::move(holding), now, false);
    use += UseOf(*run.pods.back());
    for (Reservation* reservation : passed) {
      if (IsUndercut(*reservation, *run.pods.back())) holds.review_at = reservation->stale_at = now;
    }
  }
  past_use.Of(run.about.ns, run.about.queue).NoteStart(use, now);
  return run;
}

void Cluster::BookClaim(const Claim& claim, int sign) {
  for (const Placement& placement : claim.placements) {
    if (holds.claims_booked) placer.fleet.Book(placement.footprint, sign);
    settled.Book(placement.debits, sign);
    claimed.Book(placement.debits, sign);
    for (Reservation& reservation : holds.reservations) {
      if (SameTree(reservation.queue, claim.waiter->line->lane->queue)) reservation.later.Book(placement.debits, sign);
    }
  }
}

void Cluster::BookArrivals(const Claim& claim, int sign) {
  for (const Footprint& seat : claim.arrivals) {
    market.arrivals().fleet.Book(seat, sign);
    market.arrivals().census.Book(seat, sign, 0);
  }
}

void Cluster::AddClaim(Claim claim) {
  DropHolds(*claim.waiter);
  waiting.SetAside(*claim.waiter, true);
  BookArrivals(claim, 1);
  BookClaim(holds.claims.emplace_back(std::move(claim)), 1);
  ++changes;
}

void Cluster::DropHolds(Waiter& waiter) {
  if (waiter.aside) {
    const auto claim = std::ranges::find(holds.claims, &waiter, &Claim::waiter);
    BookClaim(*claim, -1);
    BookArrivals(*claim, -1);
    holds.claims.erase(claim);
    waiting.SetAside(waiter, false);
    NoteOpening();
  }
  const auto reservation = std::ranges::find(holds.reservations, &waiter, &Reservation::waiter);
  if (reservation == holds.reservations.end()) return;
  reservation->BookSeats(placer.fleet, false);
  holds.reservations.erase(reservation);
  holds.review_at = now;
  NoteOpening();
}

void Cluster::DropAllHolds() {
  LiftHolds();
  holds.reservations.clear();
  holds.review_at = now;
  while (!holds.claims.empty()) {
    nominees.push_back(holds.claims.front().waiter->about.id);
    DropHolds(*holds.claims.front().waiter);
  }
}

void Cluster::VacateLeavers(bool vacate) {
  if (std::exchange(leavers_vacated_, vacate) == vacate) return;
  placer.census.overlooks_leavers = vacate;
  for (const auto& [place, pod] : running.leavers()) placer.fleet.Book(pod->footprint, vacate ? -1 : 1);
}

void Cluster::LiftHolds() {
  VacateLeavers(false);
  holds.BookClaims(placer.fleet, false);
  for (Reservation& reservation : holds.reservations) reservation.BookSeats(placer.fleet, false);
}

double Cluster::PastUseOf(const Lane& lane) {
  if (lane.local_queue.empty()) return 0;
  const double use = std::max(past_use.Of(lane.ns, lane.local_queue).At(now), 0.0);
  const std::int64_t weight = policy.FindLocalQueue(lane.ns, lane.local_queue)->weight_milli;
  return weight > 0 ? use / static_cast<double>(weight) : std::numeric_limits<double>::infinity();
}

}  // namespace berth
