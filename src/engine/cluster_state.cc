#include "engine/cluster_state.h"

#include <algorithm>

#include "engine/queueing/reservations.h"

namespace berth::engine {
namespace {

std::int64_t MilliGpusOf(const AssignedPod& assigned_pod, const Fleet& fleet) {
  Total milli = MilliGpusIn(assigned_pod.allocation.resources);
  for (const HeldClaim& claim : assigned_pod.allocation.claims)
    milli += Contains(assigned_pod.unpaid_claims, claim.name) ? 0 : FromQuotaUnits(kGpu, claim.CountNanoGpus());
  for (const auto& [card, part, bytes, user, suspect] : assigned_pod.footprint.cards) {
    const Bytes whole = fleet.at(assigned_pod.footprint.node).node->cards[card].memory;
    milli += bytes >= whole ? kMilli : (Total{bytes.value} * kMilli + whole.value - 1) / whole.value;
  }
  return Saturate(milli);
}

std::int64_t UseOf(const AssignedPod& assigned_pod) {
  return WeighUse(assigned_pod.milli_gpus, AmountOf(assigned_pod.allocation.resources, kCpu));
}

// A share by memory counts as its part of the smallest card that it fits.
std::int64_t MilliOfCard(const Share& share, const Fleet& fleet) {
  if (share.memory.value == 0) return share.whole() ? kMilli : share.fraction.value;
  std::int64_t smallest = kSaturated;
  for (const NodeState* state : fleet.nodes()) {
    for (const Card& card : state->node->cards) {
      if (card.memory >= share.memory) smallest = std::min(smallest, card.memory.value);
    }
  }
  return Scale(share.memory.value, kMilli, smallest);
}

// The GPUs that the request counts as against a UsageLimit's cap.
std::int64_t CountForCap(const Request& request, const Fleet& vacant, const Fleet& fleet) {
  Total milli = 0;
  for (const auto& [demand, count] : request.pod_set_requests) {
    const Total of_pod = Total{demand.cards} * MilliOfCard(demand.share, vacant) + demand.CountOtherMilliGpus();
    const auto is_shared = [](const ClaimNeed& need) { return !need.claim.name.empty(); };
    const auto is_held = [&](const ClaimNeed& need) { return !fleet.UsesOf(need.claim.name).empty(); };
    if (!demand.claims || !demand.claims->has_names || !std::ranges::all_of(demand.claims->claims, is_shared)) {
      milli += std::max<Total>(of_pod, demand.WantsGpus() ? 1 : 0) * count;
      continue;
    }
    const std::int64_t shared = demand.claims->most_milli_gpus;
    milli += (of_pod - shared) * count + (std::ranges::all_of(demand.claims->claims, is_held) ? 0 : shared);
  }
  return Saturate(milli);
}

double PriceOn(const Fleet& fleet, NodeId node) { return node == kNoNode ? 0 : fleet.at(node).node->gpu_price; }

}  // namespace

std::int64_t WeighUse(std::int64_t milli_gpus, std::int64_t milli_cpus) {
  return Saturate(Total{milli_gpus} + milli_cpus / 100);
}

ClusterState::ClusterState(const Settings& chosen)
    : settings(chosen), placer(chosen.packing), past_use(chosen.usage_half_life) {
  vacant.affinity_index.assumes_sought_pods = true;
}

void ClusterState::BookFuture(const AdmittedWorkload& admitted, const Debits& debits, int sign) {
  settled.Book(debits, sign);
  for (Reservation& reservation : holds.reservations) {
    if (SameTree(reservation.queue, admitted.queue) && reservation.quota_view().Counts(admitted))
      reservation.later.Book(debits, sign);
  }
}

// A reservation depends on when the pods in its way end, so an early end makes it stale.
void ClusterState::NoteEarlyEnd(const AssignedPod& assigned_pod) {
  for (Reservation& reservation : holds.reservations) {
    const bool in_its_way =
        reservation.assignments.empty()
            ? SameTree(reservation.queue, assigned_pod.admitted->queue)
            : std::ranges::count(reservation.assignments, assigned_pod.footprint.node, &Footprint::node) > 0;
    if (in_its_way) holds.review_at = reservation.stale_at = now;
  }
}

void ClusterState::BookUse(const AdmittedWorkload& admitted, const AssignedPod& assigned_pod, int sign, Time from) {
  past_use.Add(admitted.about, sign * UseOf(assigned_pod), from, now);
  limits.Book(ConsumerOf(admitted.about, assigned_pod.allocation.queue), sign * assigned_pod.milli_gpus,
              assigned_pod.gpu_price, from, now);
  if (settings.spare_pod_slots > 0 && assigned_pod.milli_gpus == 0) pods_without_gpus_[admitted.about.user] += sign;
}

void ClusterState::Reprice(AssignedPod& assigned_pod) {
  const double price = PriceOn(placer.fleet, assigned_pod.footprint.node);
  if (price == assigned_pod.gpu_price) return;
  BookUse(*assigned_pod.admitted, assigned_pod, -1, now);
  assigned_pod.gpu_price = price;
  BookUse(*assigned_pod.admitted, assigned_pod, 1, now);
}

void ClusterState::Occupy(AdmittedWorkload& admitted, AssignedPod&& assigned_pod, Time since, bool leaving) {
  AssignedPod& pod = running.Add(admitted, std::move(assigned_pod), leaving);
  if (!pod.allocation.claims.empty()) {
    pod.unpaid_claims.clear();
    JoinClaims(pod);
    pod.debits = DebitsOwedBy(pod);
  }
  pod.milli_gpus = MilliGpusOf(pod, placer.fleet);
  placer.fleet.Book(pod.footprint, 1);
  ledger.Book(pod.debits, 1);
  if (!leaving) BookFuture(admitted, pod.debits, 1);
  pod.gpu_price = PriceOn(placer.fleet, pod.footprint.node);
  pod.ends_by = now + admitted.about.grace;
  BookUse(admitted, pod, 1, since);
  IndexPod(pod, 1);
  ++changes;
}

void ClusterState::Recharge(AssignedPod& assigned_pod) {
  const auto book = [&](int sign) {
    ledger.Book(assigned_pod.debits, sign);
    if (assigned_pod.leaving == 0) BookFuture(*assigned_pod.admitted, assigned_pod.debits, sign);
    BookUse(*assigned_pod.admitted, assigned_pod, sign, now);
  };
  book(-1);
  assigned_pod.debits = DebitsOwedBy(assigned_pod);
  assigned_pod.milli_gpus = MilliGpusOf(assigned_pod, placer.fleet);
  book(1);
}

void ClusterState::SetClaims(AssignedPod& assigned_pod, std::vector<HeldClaim> claims) {
  placer.fleet.BookClaims(assigned_pod.footprint, -1);
  LeaveClaims(assigned_pod);
  assigned_pod.footprint.claims = assigned_pod.allocation.claims = std::move(claims);
  assigned_pod.footprint.queue = QueueKeyOf(assigned_pod.allocation.queue);
  JoinClaims(assigned_pod);
  placer.fleet.BookClaims(assigned_pod.footprint, 1);
  Recharge(assigned_pod);
}

void ClusterState::MarkLeaving(AssignedPod& assigned_pod) {
  if (assigned_pod.leaving != 0) return;
  BookFuture(*assigned_pod.admitted, assigned_pod.debits, -1);
  running.MarkLeaving(assigned_pod);
  assigned_pod.ends_by = now + assigned_pod.admitted->about.grace;
  placer.affinity_index.Book(assigned_pod.footprint, -1, 1);
  assigned_pod.SpendBudgets(1);
  if (terminating_vacated_) placer.fleet.Book(assigned_pod.footprint, -1);
  ++changes;
}

void ClusterState::Release(AssignedPod& assigned_pod, Time ended) {
  const AdmittedWorkload& admitted = *assigned_pod.admitted;
  placer.fleet.Book(assigned_pod.footprint, -1);
  IndexPod(assigned_pod, -1);
  ledger.Book(assigned_pod.debits, -1);
  if (assigned_pod.leaving == 0) BookFuture(admitted, assigned_pod.debits, -1);
  BookUse(admitted, assigned_pod, -1, ended);
  if (now + std::chrono::minutes(1) < admitted.expected_end) NoteEarlyEnd(assigned_pod);
  LeaveClaims(assigned_pod);
  running.Remove(assigned_pod);
  NoteOpening();
}

AdmittedWorkload& ClusterState::Start(PendingWorkload& pending, std::vector<Placement> placements) {
  const bool reserved = std::ranges::count(holds.reservations, &pending, &Reservation::pending) > 0;
  DropHolds(pending);
  const MemberId queue = pending.eq_class->sub_queue->queue;
  std::vector<Reservation*> in_time;
  std::vector<Reservation*> passed;
  for (Reservation& reservation : holds.reservations) {
    if (EndsInTime(*this, pending, reservation)) {
      in_time.push_back(&reservation);
    } else if (!reservation.booked) {
      passed.push_back(&reservation);
    }
  }
  pending.eq_class->backoffs.clear();
  const Route& route = pending.eq_class->route;
  const Request& request = *pending.eq_class->request;
  PendingWorkload started = waiting.Remove(pending);
  const Duration time_limit = started.about.imposed_limit;
  const std::string submitted_as = started.about.eviction_group.empty() ? "" : started.about.id;
  AdmittedWorkload& admitted = running.Open(std::move(started.about), queue, route.is_guest, now, now);
  if (reserved && admitted.pods.empty()) admitted.seniority = now - *settings.reserve_after;
  for (Reservation* reservation : in_time) {
    if (admitted.pods.empty()) reservation->gone.push_back(admitted.serial);
  }
  auto pod = started.pods.begin();
  std::int64_t use = 0;
  for (Placement& placement : placements) {
    AssignedPod assigned_pod{
        std::move(*pod++),
        placement.flavors->finder.Allocate(*placer.fleet.at(placement.assignment.node).node, placement.assignment),
        std::move(placement.footprint), std::move(placement.debits)};
    if (!placement.flavors->claimed.empty())
      assigned_pod.debits = placement.flavors->DebitsFor(placer.fleet, placement.assignment, false);
    if (queue != kNone) assigned_pod.allocation.queue = tree.member(queue).name;
    assigned_pod.submitted_as = submitted_as;
    assigned_pod.allocation.over_budget = !route.spent_budget.empty();
    assigned_pod.allocation.time_limit = time_limit;
    assigned_pod.allocation.charges.reserve(assigned_pod.debits.size());
    for (const auto& [account, amount] : assigned_pod.debits)
      assigned_pod.allocation.charges.push_back({tree.account(account).flavor, tree.account(account).resource, amount});
    if (admitted.about.may_move && placements.size() == 1)
      assigned_pod.mobility = std::make_shared<Mobility>(request.pod_set_requests.front().demand);
    Occupy(admitted, std::move(assigned_pod), now, false);
    use += UseOf(*admitted.pods.back());
    for (Reservation* reservation : passed) {
      if (IsUndercut(*reservation, *admitted.pods.back())) holds.review_at = reservation->stale_at = now;
    }
  }
  past_use.NoteStart(admitted.about, use, now);
  return admitted;
}

void ClusterState::BookNomination(const Nomination& nomination, int sign) {
  for (const Placement& placement : nomination.placements) {
    if (holds.nominations_booked) placer.fleet.Book(placement.footprint, sign);
    settled.Book(placement.debits, sign);
    nominated_quota.Book(placement.debits, sign);
    for (Reservation& reservation : holds.reservations) {
      if (SameTree(reservation.queue, nomination.pending->eq_class->sub_queue->queue))
        reservation.later.Book(placement.debits, sign);
    }
  }
}

void ClusterState::BookMove(Move& move, int sign) {
  if (sign > 0) {
    move.footprint = placer.fleet.FootprintOf(move.allocation);
    move.debits = DebitsOf(tree, move.allocation);
  }
  if (holds.nominations_booked) placer.fleet.Book(move.footprint, sign);
  settled.Book(move.debits, sign);
  for (Reservation& reservation : holds.reservations) {
    if (SameTree(reservation.queue, tree.FindQueue(move.allocation.queue))) reservation.later.Book(move.debits, sign);
  }
  if (sign < 0) std::tie(move.footprint, move.debits) = std::pair(Footprint{}, Debits{});
}

void ClusterState::BookArrivals(const Nomination& nomination, int sign) {
  for (const Footprint& assignment : nomination.arrivals) {
    scale_up.arrivals().fleet.Book(assignment, sign);
    scale_up.arrivals().affinity_index.Book(assignment, sign, 0);
  }
}

void ClusterState::AddNomination(Nomination nomination) {
  DropHolds(*nomination.pending);
  waiting.SetAside(*nomination.pending, true);
  BookArrivals(nomination, 1);
  BookNomination(holds.nominations.emplace_back(std::move(nomination)), 1);
  ++changes;
}

void ClusterState::DropHolds(PendingWorkload& pending) {
  if (pending.aside) {
    const auto nomination = std::ranges::find(holds.nominations, &pending, &Nomination::pending);
    BookNomination(*nomination, -1);
    BookArrivals(*nomination, -1);
    holds.nominations.erase(nomination);
    waiting.SetAside(pending, false);
    NoteOpening();
  }
  const auto reservation = std::ranges::find(holds.reservations, &pending, &Reservation::pending);
  if (reservation == holds.reservations.end()) return;
  reservation->BookNodes(placer.fleet, false);
  holds.reservations.erase(reservation);
  holds.review_at = now;
  NoteOpening();
}

void ClusterState::DropAllHolds() {
  LiftHolds();
  holds.reservations.clear();
  for (Move& move : holds.moves) BookMove(move, -1);
  holds.review_at = now;
  while (!holds.nominations.empty()) {
    nominees.push_back(holds.nominations.front().pending->about.id);
    DropHolds(*holds.nominations.front().pending);
  }
}

void ClusterState::VacateTerminating(bool vacate) {
  if (std::exchange(terminating_vacated_, vacate) == vacate) return;
  placer.affinity_index.ignores_terminating = vacate;
  for (const auto& [place, pod] : running.terminating()) placer.fleet.Book(pod->footprint, vacate ? -1 : 1);
}

void ClusterState::LiftHolds() {
  VacateTerminating(false);
  holds.BookNominations(placer.fleet, false);
  for (Reservation& reservation : holds.reservations) reservation.BookNodes(placer.fleet, false);
}

std::optional<Wait> ClusterState::WhyTooManyPods(const EquivalenceClass& eq_class) {
  constexpr std::int64_t kAlwaysAllowed = 10;
  const std::int64_t own = pods_without_gpus_[eq_class.request->user];
  if (std::exchange(pod_slots_.first, rebuilt_at) != rebuilt_at) {
    pod_slots_.second = 0;
    for (const NodeState* state : placer.fleet.nodes())
      pod_slots_.second += AmountOf(state->node->allocatable, kPods) / kMilli;
  }
  std::int64_t needed = 0;
  for (const PodSetRequest& pod_set : eq_class.request->pod_set_requests) needed += pod_set.count;
  if (own + needed <= kAlwaysAllowed || running.pod_count() + needed + settings.spare_pod_slots <= pod_slots_.second ||
      pod_slots_.second == 0)
    return std::nullopt;
  return Wait{Reason::kQuota, fmt::format("{} runs {} without GPUs, and the last {} pod slots are kept for other jobs",
                                          eq_class.request->user, Count(own, "pod"), settings.spare_pod_slots)};
}

std::optional<Wait> ClusterState::WhyOverCap(const EquivalenceClass& eq_class,
                                             const std::vector<const EquivalenceClass*>& ahead) {
  if (limits.empty() && settings.spare_pod_slots == 0) return std::nullopt;
  if (!eq_class.request->WantsGpus()) return settings.spare_pod_slots > 0 ? WhyTooManyPods(eq_class) : std::nullopt;
  if (limits.empty()) return std::nullopt;
  std::vector<std::pair<Consumer, std::int64_t>> promised;
  for (const Nomination& nomination : holds.nominations) {
    const EquivalenceClass& other = *nomination.pending->eq_class;
    promised.emplace_back(other.consumer(), CountForCap(*other.request, vacant.fleet, placer.fleet));
  }
  for (const EquivalenceClass* other : ahead)
    promised.emplace_back(other->consumer(), CountForCap(*other->request, vacant.fleet, placer.fleet));
  return limits.WhyOverCap(eq_class.consumer(), CountForCap(*eq_class.request, vacant.fleet, placer.fleet), promised);
}

void ClusterState::ImposeTimes(Workload& workload) const {
  if (limits.empty() ||
      std::ranges::none_of(workload.pod_sets, [](const PodSet& set) { return set.demand.WantsGpus(); }))
    return;
  const ClusterQueue* queue = FindRoute(policy, workload.ns, workload.queue).queue;
  limits.ImposeTimes(ConsumerOf(workload, queue != nullptr ? queue->name : ""), workload);
}

double ClusterState::PastUseOfUser(const SubQueue& sub_queue) {
  return sub_queue.user.empty() ? 0 : std::max(past_use.OfUser(sub_queue.user).At(now), 0.0);
}

double ClusterState::PastUseOf(const SubQueue& sub_queue) {
  if (sub_queue.local_queue.empty()) return 0;
  const double use = std::max(past_use.Of(sub_queue.ns, sub_queue.local_queue).At(now), 0.0);
  const std::int64_t weight = policy.FindLocalQueue(sub_queue.ns, sub_queue.local_queue)->weight_milli;
  return weight > 0 ? use / static_cast<double>(weight) : std::numeric_limits<double>::infinity();
}

}  // namespace berth::engine
