#include "engine/moves.h"

#include <algorithm>
#include <span>

#include "engine/admission/admission.h"
#include "engine/queueing/reservations.h"
#include "engine/scaling/shopping.h"

namespace berth {
namespace {

// Once searches for victims have looked at this many runs in vain, the rest are left to the next decision, which is due
// at once. So they do not hold up the jobs that can start. While searches are left over, each decision takes on
// more of them, since it has to look at every line again.
constexpr std::int64_t kMostWasted = 4000;
constexpr int kMostDoublings = 8;

bool HasQuota(Ledger& ledger, const Claim& claim) {
  bool fits = true;
  for (const Placement& placement : claim.placements) {
    fits &= ledger.HasRoom(placement.debits, 1);
    ledger.Book(placement.debits, 1);
  }
  for (const Placement& placement : claim.placements) ledger.Book(placement.debits, -1);
  return fits;
}

bool HasSeats(Placer& placer, const Claim& claim) {
  bool fits = true;
  for (const Placement& placement : claim.placements) {
    const auto others = placement.option->finder.neighbours();
    fits &= placer.fleet.HasRoom(placement.footprint) && (!others || others->Obstacle(placement.seat.node).empty());
    placer.fleet.Book(placement.footprint, 1);
    placer.census.Book(placement.footprint, 1, 0);
  }
  for (const Placement& placement : claim.placements) {
    placer.fleet.Book(placement.footprint, -1);
    placer.census.Book(placement.footprint, -1, 0);
  }
  return fits;
}

// Whether priority alone would let it evict the other, once that had started.
bool OutranksWaiter(const Cluster& cluster, const Waiter& waiter, const Waiter& other) {
  const MemberId queue = waiter.line->lane->queue;
  const MemberId theirs = other.line->lane->queue;
  if (queue == kNone || theirs == kNone) return waiter.about.pod_priority > other.about.pod_priority;
  return queue == theirs && waiter.about.priority > other.about.priority &&
         cluster.tree.member(queue).queue->preemption.within_queue != Victims::kNever;
}

}  // namespace

void Moves::FollowUp() {
  const auto each_waiting = [&](Strings& ids, const auto& visit) {
    for (const std::string& id : std::exchange(ids, {})) {
      Waiter* waiter = cluster_.waiting.Find(id);
      if (waiter != nullptr && !waiter->aside && waiter->line->lane != nullptr) visit(*waiter);
    }
  };
  if (cluster_.faults_due) EvictFromFailing();
  if (cluster_.drain_due) Drain();
  each_waiting(cluster_.latecomers, [&](Waiter& waiter) { Overtake(waiter); });
  MeetClaims();
  each_waiting(cluster_.nominees, [&](Waiter& waiter) { Attempt(waiter, waiter.about.may_preempt); });
}

// Whoever only waits for nodes takes a new turn, after it.
bool Moves::OvertakeOrders(Waiter& waiter) {
  std::vector<Waiter*> outranked;
  for (const Claim& claim : cluster_.holds.claims) {
    if (claim.awaits_nodes() && OutranksWaiter(cluster_, waiter, *claim.waiter)) outranked.push_back(claim.waiter);
  }
  if (!outranked.empty()) cluster_.nominees.insert(cluster_.nominees.begin(), waiter.about.id);
  for (Waiter* other : outranked) {
    cluster_.nominees.push_back(other->about.id);
    cluster_.DropHolds(*other);
  }
  return !outranked.empty();
}

// A place that is held for a lower priority changes hands. Otherwise that job would start only to be evicted.
void Moves::Overtake(Waiter& waiter) {
  const Line& line = *waiter.line;
  if (!waiter.about.may_preempt || &line.first() != &waiter) return;
  if (cluster_.IsStrict(line.lane->queue) && line.lane->lines.begin()->second != &line) return;
  if (OvertakeOrders(waiter)) return;
  std::vector<Claim*> outranked;
  for (Claim& claim : cluster_.holds.claims) {
    if (OutranksWaiter(cluster_, waiter, *claim.waiter)) outranked.push_back(&claim);
  }
  if (outranked.empty()) return;
  BindHolds(cluster_, waiter, books_);
  if (Trial trial(cluster_.placer, books_); Admit(trial, cluster_.waiting.MenuOf(*waiter.line))) return;
  for (const Claim* claim : outranked) cluster_.BookClaim(*claim, -1);
  auto found = FindVictims(cluster_, waiter, books_, old_runs_, wasted_);
  const bool overtakes = found.has_value();
  if (overtakes) Evict(waiter, std::move(*found));
  for (Reservation& reservation : cluster_.holds.reservations) reservation.BookSeats(cluster_.placer.fleet, false);
  std::vector<const Claim*> lost;
  for (const Claim* claim : outranked) {
    const bool stands = !overtakes || (HasSeats(cluster_.placer, *claim) && HasQuota(cluster_.settled, *claim));
    stands ? cluster_.BookClaim(*claim, 1) : lost.push_back(claim);
  }
  for (const Claim* claim : lost) {
    cluster_.BookClaim(*claim, 1);
    cluster_.nominees.push_back(claim->waiter->about.id);
    cluster_.DropHolds(*claim->waiter);
  }
}

// A disruption budget can keep a pod on a node or a card that is to go, but not on one that has failed.
void Moves::EvictFromFailing() {
  cluster_.faults_due = false;
  for (const NodeId id : cluster_.placer.fleet.peculiar()) {
    const Node& node = *cluster_.placer.fleet.at(id).node;
    const auto keeps_jobs = [](const Card& card) { return card.FaultIn(kAllSlices).empty() && !card.draining; };
    if (node.departure.empty() && std::ranges::all_of(node.cards, keeps_jobs)) continue;
    for (const Holding* victim : cluster_.running.On(node.name)) {
      if (victim->leaving == 0) EvictIfFailing(node, *victim);
    }
  }
}

void Moves::EvictIfFailing(const Node& node, const Holding& victim) {
  const Run& run = *victim.run;
  std::string leaving = node.departure.empty() ? "" : fmt::format("node {} {}", node.name, node.departure);
  for (const HeldCard& held : victim.allocation.cards) {
    const auto card = std::ranges::find(node.cards, held.uuid, &Card::uuid);
    if (card == node.cards.end()) continue;
    const auto index = card - node.cards.begin();
    if (const std::string& fault = card->FaultIn(held.portion); !fault.empty())
      return Interrupt(run, kGpuFault, fmt::format("GPU {} of {} has failed: {}", index, node.name, fault),
                       NameFailure(*card, held.portion));
    if (card->draining && leaving.empty()) leaving = fmt::format("GPU {} of {} is being drained", index, node.name);
  }
  if (leaving.empty() || run.about.foreign) return;
  cluster_.faults_due |= !run.BudgetsAllowEviction();
  if (run.BudgetsAllowEviction()) Interrupt(run, node.lost ? kNodeLost : kNodeDrain, leaving);
}

void Moves::Interrupt(const Run& run, const char* reason, const std::string& message, const std::string& failed_gpu) {
  for (Holding* pod : run.pods) {
    if (pod->leaving != 0) continue;
    plan_.evictions.push_back({pod->pod, run.about.id, "", reason, message, failed_gpu});
    cluster_.MarkLeaving(*pod);
  }
}

void Moves::Drain() {
  cluster_.drain_due = false;
  for (Holding* pod : cluster_.running.All()) {
    const Run& run = *pod->run;
    if (pod->leaving != 0 || run.queue == kNone) continue;
    const ClusterQueue& queue = *cluster_.tree.member(run.queue).queue;
    const std::string local_name = LocalQueueName(run.about.queue);
    const LocalQueue* local = cluster_.policy.FindLocalQueue(run.about.ns, local_name);
    const bool whole = queue.stop == StopPolicy::kHoldAndDrain;
    if (!whole && (local == nullptr || local->stop != StopPolicy::kHoldAndDrain)) continue;
    if (!run.BudgetsAllowEviction()) continue;
    const char* kind = whole ? "ClusterQueue" : "LocalQueue";
    plan_.evictions.push_back({pod->pod, run.about.id, "", fmt::format("{}Stopped", kind),
                               fmt::format("{} {} is being drained", kind, Quoted(whole ? queue.name : local_name))});
    cluster_.MarkLeaving(*pod);
  }
}

void Moves::MeetClaims() {
  std::list<Claim>& claims = cluster_.holds.claims;
  const auto& leavers = cluster_.running.leavers();
  for (auto next = claims.begin(); next != claims.end();) {
    Claim& claim = *next++;
    if (claim.awaits_nodes()) continue;
    cluster_.LiftHolds();  // Claims do not overlap, so the others need not be looked at.
    // Its quota may be with a later victim, of someone who did not have to wait for theirs.
    const bool has_seats = HasSeats(cluster_.placer, claim);
    if (has_seats && HasQuota(cluster_.ledger, claim)) {
      Start(*claim.waiter, std::vector(claim.placements)).has_preempted = true;
    } else if (leavers.empty() || (!has_seats && leavers.begin()->first > claim.last_leaver)) {
      cluster_.nominees.push_back(claim.waiter->about.id);  // Something that berth did not start has taken its place.
      cluster_.DropHolds(*claim.waiter);
    }
  }
  for (auto next = claims.begin(); next != claims.end();) {
    if (Claim& claim = *next++; claim.tried_at < cluster_.opened_at) StartElsewhere(claim);
  }
}

// So that a victim with a long grace period, or one that hangs, does not keep it from room that came free anyway.
void Moves::StartElsewhere(Claim& claim) {
  claim.tried_at = cluster_.changes;
  Waiter& waiter = *claim.waiter;
  BindHolds(cluster_, waiter, books_, false);
  cluster_.BookClaim(claim, -1);
  books_.push_back({&cluster_.ledger});
  Trial trial(cluster_.placer, books_);
  const bool fits = Admit(trial, cluster_.waiting.MenuOf(*waiter.line));
  std::vector<Placement> placements = trial.Finish();
  cluster_.BookClaim(claim, 1);
  const bool has_preempted = !claim.awaits_nodes();
  if (fits) Start(waiter, std::move(placements)).has_preempted = has_preempted;
}

Outcome Moves::Attempt(Waiter& waiter, bool may_preempt) {
  const Outcome outcome = StartOrEvict(waiter, may_preempt);
  return outcome == Outcome::kRefused && Provision(cluster_, waiter, plan_) ? Outcome::kProvisioned : outcome;
}

Outcome Moves::StartOrEvict(Waiter& waiter, bool may_preempt) {
  const Menu& menu = cluster_.waiting.MenuOf(*waiter.line);
  const bool rather_preempts = may_preempt && PrefersPreemption(menu);
  if (!rather_preempts && StartNow(waiter, [&](Trial& trial) { return Admit(trial, menu); })) return Outcome::kStarted;
  if (!may_preempt) return Outcome::kRefused;
  if (!rather_preempts && wasted_ > kMostWasted << std::min(deferrals_, kMostDoublings)) {
    cluster_.deferrals = deferrals_ + 1;
    waiter.line->next_search = cluster_.wake = cluster_.now;
    return Outcome::kRefused;
  }

  BindHolds(cluster_, waiter, books_);
  waiter.line->met_budget = false;
  auto found = FindVictims(cluster_, waiter, books_, old_runs_, wasted_);
  if (!found) found = ReclaimFromUnderReservations(waiter);
  if (!found) return Outcome::kRefused;
  if (found->victims.empty() && StartNow(waiter, [&](Trial& trial) { return AdmitAs(trial, menu, found->options); }))
    return Outcome::kStarted;
  Evict(waiter, std::move(*found));
  return Outcome::kClaimed;
}

// A reservation waits for a borrower to finish. It does not shield that borrower from the owner of the quota.
std::optional<Preemption> Moves::ReclaimFromUnderReservations(Waiter& waiter) {
  std::list<Reservation>& reservations = cluster_.holds.reservations;
  const MemberId queue = waiter.line->lane->queue;
  if (queue == kNone || cluster_.tree.member(queue).queue->preemption.reclaim == Victims::kNever ||
      std::ranges::none_of(reservations, &Reservation::booked) || !StaysWithinQuota(cluster_, *waiter.line)) {
    return std::nullopt;
  }
  for (Reservation& reservation : reservations) reservation.BookSeats(cluster_.placer.fleet, false);
  books_.assign(1, {&cluster_.settled});
  auto found = FindVictims(cluster_, waiter, books_, old_runs_, wasted_);
  const auto reclaims = [](const Victim& victim) { return victim.grounds == Grounds::kReclaim; };
  if (!found || std::ranges::none_of(found->victims, reclaims)) return std::nullopt;
  for (Reservation& reservation : reservations) cluster_.holds.review_at = reservation.stale_at = cluster_.now;
  return found;
}

bool Moves::StartNow(Waiter& waiter, const std::function<bool(Trial&)>& place) {
  BindHolds(cluster_, waiter, books_);
  if (!cluster_.running.leavers().empty()) books_.push_back({&cluster_.ledger});
  // Leavers are put back only on the nodes that it is offered, since there may be thousands of them.
  std::set<NodeId> unvacated;
  std::vector<Placement> placements;
  cluster_.placer.census.overlooks_leavers = false;
  for (bool in_the_way = true; in_the_way;) {
    Trial trial(cluster_.placer, books_);
    placements = place(trial) ? trial.Finish() : std::vector<Placement>{};
    in_the_way = false;
    for (size_t i = 0; i < placements.size() && !cluster_.running.leavers().empty(); ++i)
      in_the_way |= unvacated.insert(placements[i].seat.node).second && BookLeaversOn(placements[i].seat.node, 1);
  }
  cluster_.placer.census.overlooks_leavers = true;
  for (const NodeId node : unvacated) BookLeaversOn(node, -1);
  if (placements.empty()) return false;
  Start(waiter, std::move(placements));
  return true;
}

// Says whether there are any.
bool Moves::BookLeaversOn(NodeId node, int sign) {
  bool any = false;
  for (const Holding* pod : cluster_.running.On(cluster_.placer.fleet.at(node).node->name)) {
    if (pod->leaving != 0) cluster_.placer.fleet.Book(pod->footprint, sign);
    any |= pod->leaving != 0;
  }
  return any;
}

Run& Moves::Start(Waiter& waiter, std::vector<Placement> placements) {
  const size_t count = placements.size();
  Run& run = cluster_.Start(waiter, std::move(placements));
  for (const Holding* pod : std::span(run.pods).last(count)) {
    plan_.starts.emplace_back(pod->pod, pod->allocation);
    plan_.waits.erase(pod->pod);
  }
  return run;
}

void Moves::Evict(Waiter& waiter, Preemption preemption) {
  Claim claim{&waiter, std::move(preemption.placements)};
  for (const auto& [run, grounds] : preemption.victims) {
    claim.victims.push_back(cluster_.Mention(run->about, waiter.about));
    if (run->has_preempted && reversed_.insert(run->about.arrival).second) {
      Cluster::Reversals& reversals = cluster_.reversals[run->about.arrival];
      reversals = {reversals.count + 1, cluster_.now, cluster_.turnover};
    }
    const std::string message =
        DescribeEviction(cluster_.tree, waiter, cluster_.Mention(waiter.about, run->about), grounds);
    for (Holding* pod : run->pods) {
      if (pod->leaving != 0) continue;
      plan_.evictions.push_back({pod->pod, run->about.id, waiter.about.id, std::string(NameOf(grounds)), message});
      cluster_.MarkLeaving(*pod);
    }
  }
  claim.last_leaver = cluster_.running.last_serial();
  claim.tried_at = cluster_.changes;
  for (size_t i = 0; i < waiter.pods.size(); ++i)
    plan_.nominations.emplace_back(waiter.pods[i], cluster_.placer.fleet.at(claim.placements[i].seat.node).node->name);
  cluster_.AddClaim(std::move(claim));
}

}  // namespace berth
