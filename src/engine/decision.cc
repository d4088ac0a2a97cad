#include "engine/decision.h"

#include <algorithm>

#include "engine/admission/admission.h"
#include "engine/explanation/diagnosis.h"
#include "engine/preemption/hopes.h"
#include "engine/preemption/search.h"
#include "engine/queueing/contest.h"
#include "engine/queueing/reservations.h"

namespace berth {
namespace {

// Once searches for victims have looked at this many runs in vain, the rest are left to the next decision, which is due
// at once. So they do not hold up the jobs that can start.
constexpr std::int64_t kMostWasted = 4000;

class Decision {
 public:
  Decision(Cluster& cluster, bool list_waits)
      : cluster_(cluster), list_waits_(list_waits), old_runs_(cluster.running.last_serial()), hopes_(cluster) {}

  Plan Make() && {
    cluster_.wake = kFarFuture;
    if (cluster_.drain_due) Drain();
    MeetClaims();
    for (const std::string& id : std::exchange(cluster_.nominees, {})) {
      Waiter* waiter = cluster_.waiting.Find(id);
      if (waiter != nullptr && !waiter->aside && waiter->line->lane != nullptr) Attempt(*waiter, true);
    }
    if (list_waits_) {
      for (const Waiter* waiter : cluster_.waiting.InOrder()) unexplained_.push_back(waiter->about.id);
      std::ranges::reverse(unexplained_);
    }
    // A hold that goes can free more than its workload takes.
    for (std::int64_t opened_at = -1; opened_at != cluster_.opened_at;) {
      ReviewReservations(cluster_);
      opened_at = cluster_.opened_at;
      const size_t evictions = plan_.evictions.size();
      GiveTurns();
      // Evictions free quota for later, which is what a reservation keeps.
      const bool freed = plan_.evictions.size() > evictions && !cluster_.holds.reservations.empty();
      if (HasReservationYielded(cluster_) || freed) cluster_.NoteOpening();
    }
    if (list_waits_) ListWaits();
    cluster_.LiftHolds();
    return std::move(plan_);
  }

 private:
  void Drain() {
    cluster_.drain_due = false;
    for (Holding* pod : cluster_.running.All()) {
      const Run& run = *pod->run;
      if (pod->leaving != 0 || run.queue == kNone) continue;
      const ClusterQueue& queue = *cluster_.tree.member(run.queue).queue;
      const std::string local_name = LocalQueueName(run.about.queue);
      const LocalQueue* local = cluster_.policy.FindLocalQueue(run.about.ns, local_name);
      const bool whole = queue.stop == StopPolicy::kHoldAndDrain;
      if (!whole && (local == nullptr || local->stop != StopPolicy::kHoldAndDrain)) continue;
      const char* kind = whole ? "ClusterQueue" : "LocalQueue";
      plan_.evictions.push_back({pod->pod, run.about.id, "", fmt::format("{}Stopped", kind),
                                 fmt::format("{} {} is being drained", kind, Quoted(whole ? queue.name : local_name))});
      cluster_.MarkLeaving(*pod);
    }
  }

  void MeetClaims() {
    std::list<Claim>& claims = cluster_.holds.claims;
    const auto& leavers = cluster_.running.leavers();
    for (auto next = claims.begin(); next != claims.end();) {
      Claim& claim = *next++;
      // Its quota may be with a later victim, of someone who did not have to wait for theirs.
      const bool has_seats = AreSeatsFree(claim);
      if (has_seats && HasQuotaNow(claim)) {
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
  void StartElsewhere(Claim& claim) {
    claim.tried_at = cluster_.changes;
    Waiter& waiter = *claim.waiter;
    BindHolds(cluster_, waiter, books_, false);
    cluster_.BookClaim(claim, -1);
    books_.push_back({&cluster_.ledger});
    Trial trial(cluster_.placer, books_);
    const bool fits = Admit(trial, cluster_.waiting.MenuOf(*waiter.line));
    std::vector<Placement> placements = trial.Finish();
    cluster_.BookClaim(claim, 1);
    if (fits) Start(waiter, std::move(placements)).has_preempted = true;
  }

  // Claims do not overlap, so the others need not be looked at.
  bool AreSeatsFree(const Claim& claim) {
    cluster_.LiftHolds();
    books_.clear();
    Trial trial(cluster_.placer, books_);
    return std::ranges::all_of(claim.placements, [&](const Placement& placement) {
      const bool fits = cluster_.placer.fleet.HasRoom(placement.footprint);
      if (claim.placements.size() > 1) trial.Place(placement);
      return fits;
    });
  }

  bool HasQuotaNow(const Claim& claim) {
    bool fits = true;
    for (const Placement& placement : claim.placements) {
      fits &= cluster_.ledger.HasRoom(placement.debits, 1);
      cluster_.ledger.Book(placement.debits, 1);
    }
    for (const Placement& placement : claim.placements) cluster_.ledger.Book(placement.debits, -1);
    return fits;
  }

  void GiveTurns() {
    std::vector<Contender> contenders;
    for (const auto& [number, lane] : cluster_.waiting.lanes()) contenders.push_back({lane, lane->lines.begin()});
    for (const Claim& claim : cluster_.holds.claims) Stick(contenders, claim.waiter->line->lane->queue);
    Arrange(cluster_.tree, contenders);
    const std::int64_t opened_at = cluster_.opened_at;
    while (opened_at == cluster_.opened_at && cluster_.holds.review_at > cluster_.now) {
      const bool alone = contenders.size() == 1;
      std::erase_if(contenders, [&](Contender& each) { return each.stale && !Advance(each, alone); });
      if (contenders.empty()) return;
      Contender& chosen = Choose(cluster_.tree, contenders);
      Line& line = *chosen.next++->second;
      if (list_waits_) ExplainAhead(*chosen.waiter);
      chosen.stale = true;
      chosen.appraised = false;
      const Outcome outcome = TakeTurn(line);
      if (outcome == Outcome::kRefused) {
        line.refused_at = cluster_.changes;
      } else {
        for (Contender& each : contenders) each.stale = true;
        // The line's next workload has its own turn.
        Lane::Lines& lines = chosen.lane->lines;
        if (!line.waiters.empty() && (chosen.next == lines.end() || Turn(line.first()) < chosen.next->first))
          chosen.next = lines.find(Turn(line.first()));
      }
      if (outcome != Outcome::kStarted) Stick(contenders, chosen.lane->queue);
    }
    cluster_.NoteOpening();
  }

  // Nothing passes the head of a StrictFIFO queue.
  void Stick(std::vector<Contender>& contenders, MemberId queue) const {
    if (cluster_.IsStrict(queue))
      std::erase_if(contenders, [&](const auto& each) { return each.lane->queue == queue; });
  }

  // Moves on to the lane's first line that is worth a try, if there is one.
  bool Advance(Contender& contender, bool alone) {
    contender.stale = false;
    for (; contender.next != contender.lane->lines.end(); ++contender.next) {
      Line& line = *contender.next->second;
      const bool strict = cluster_.IsStrict(contender.lane->queue);
      if (contender.appraised && contender.waiter == &line.first() && HasNoChoice(line)) {
        Appraise(cluster_, contender, contender.options);  // Whether it still fits will show at its turn.
        return true;
      }
      contender.appraised = false;
      if (!strict && IsStillRefused(line)) continue;
      if (!LooksPossible(line) && !strict) {
        line.refused_at = cluster_.changes;
        continue;
      }
      contender.waiter = &line.first();
      contender.appraised = !alone && !options_.empty();
      if (!alone) Appraise(cluster_, contender, contender.options = options_);
      return true;
    }
    return false;
  }

  bool HasNoChoice(Line& line) {
    return std::ranges::all_of(cluster_.waiting.MenuOf(line).courses,
                               [](const Course& course) { return course.options.size() == 1; });
  }

  bool IsStillRefused(Line& line) {
    if (line.refused_at < cluster_.opened_at) return false;
    // A gang is placed greedily, so even a start elsewhere can change whether it fits.
    if (line.refused_at < cluster_.changes && line.first().pods.size() > 1) return false;
    return (line.refused_at == cluster_.changes && !hopes_.IsRetryDue(line)) || !hopes_.MayPreempt(line);
  }

  // Of its line, the workload that the fewest reservations bind.
  [[nodiscard]] Waiter& Shortest(const Line& line) const {
    const bool may_pass =
        !line.by_limit.empty() && !cluster_.holds.reservations.empty() && !cluster_.IsStrict(line.lane->queue);
    return may_pass ? *line.by_limit.begin()->second : line.first();
  }

  // Quick, and never wrongly false. Leaves in `options_` what it would likely be given.
  bool LooksPossible(Line& line) {
    const Menu& menu = cluster_.waiting.MenuOf(line);
    if (HasRoomForOnePod(line.first(), menu)) return true;
    if (Waiter& shortest = Shortest(line); &shortest != &line.first() && HasRoomForOnePod(shortest, menu)) return true;
    options_.clear();
    if (!hopes_.MayPreempt(line)) return false;
    for (const Course& course : menu.courses) {
      if (course.options.empty()) return false;
      options_.push_back(&*std::ranges::min_element(course.options, {}, [&](const Option& option) {
        return cluster_.settled.BorrowLevel(option.debits, course.count);
      }));
    }
    return true;
  }

  bool HasRoomForOnePod(const Waiter& waiter, const Menu& menu) {
    options_.clear();
    bool bound = false;
    for (const Course& course : menu.courses) {
      const Option* best = nullptr;
      const auto level = [&](const Option& of) { return cluster_.settled.BorrowLevel(of.debits, course.count); };
      for (const Option& option : course.options) {
        if (best != nullptr && (!menu.fungibility.next_when_borrowing || level(option) >= level(*best))) continue;
        if (!cluster_.settled.HasRoom(option.debits, course.count)) continue;
        if (!std::exchange(bound, true)) BindHolds(cluster_, waiter, books_);
        if (Trial(cluster_.placer, books_).HasRoom(option.debits, course.count) && option.finder.HasSeat())
          best = &option;
      }
      if (best == nullptr) return false;
      options_.push_back(best);
    }
    return true;
  }

  enum class Outcome : std::uint8_t { kRefused, kStarted, kClaimed };

  Outcome TakeTurn(Line& line) {
    Waiter& first = line.first();
    const Outcome outcome = Attempt(first, hopes_.MayPreempt(line));
    if (outcome != Outcome::kRefused) return outcome;
    Waiter& shortest = Shortest(line);
    return &shortest != &first ? Attempt(shortest, false) : outcome;
  }

  Outcome Attempt(Waiter& waiter, bool may_preempt) {
    const Menu& menu = cluster_.waiting.MenuOf(*waiter.line);
    const bool rather_preempts = may_preempt && PrefersPreemption(menu);
    if (!rather_preempts && StartNow(waiter, [&](Trial& trial) { return Admit(trial, menu); }))
      return Outcome::kStarted;
    if (!may_preempt) return Outcome::kRefused;
    if (!rather_preempts && wasted_ > kMostWasted) {
      cluster_.wake = waiter.line->next_search = cluster_.now;
      return Outcome::kRefused;
    }

    BindHolds(cluster_, waiter, books_);
    auto found = FindVictims(cluster_, waiter, books_, old_runs_, wasted_);
    if (!found) return Outcome::kRefused;
    if (found->victims.empty() && StartNow(waiter, [&](Trial& trial) { return AdmitAs(trial, menu, found->options); }))
      return Outcome::kStarted;
    Evict(waiter, std::move(*found));
    return Outcome::kClaimed;
  }

  template <class Place>
  bool StartNow(Waiter& waiter, Place place) {
    BindHolds(cluster_, waiter, books_);
    if (!cluster_.running.leavers().empty()) books_.push_back({&cluster_.ledger});
    // Leavers are put back only on the nodes that it is offered, since there may be thousands of them.
    std::set<NodeId> unvacated;
    std::vector<Placement> placements;
    for (bool in_the_way = true; in_the_way;) {
      Trial trial(cluster_.placer, books_);
      placements = place(trial) ? trial.Finish() : std::vector<Placement>{};
      in_the_way = false;
      for (size_t i = 0; i < placements.size() && !cluster_.running.leavers().empty(); ++i)
        in_the_way |= unvacated.insert(placements[i].seat.node).second && BookLeaversOn(placements[i].seat.node, 1);
    }
    for (const NodeId node : unvacated) BookLeaversOn(node, -1);
    if (placements.empty()) return false;
    Start(waiter, std::move(placements));
    return true;
  }

  // Says whether there are any.
  bool BookLeaversOn(NodeId node, int sign) {
    bool any = false;
    for (const Holding* pod : cluster_.running.On(cluster_.placer.fleet.at(node).node->name)) {
      if (pod->leaving != 0) cluster_.placer.fleet.Book(pod->footprint, sign);
      any |= pod->leaving != 0;
    }
    return any;
  }

  Run& Start(Waiter& waiter, std::vector<Placement> placements) {
    const size_t count = placements.size();
    Run& run = cluster_.Start(waiter, std::move(placements));
    for (const Holding* pod : std::span(run.pods).last(count)) {
      plan_.starts.emplace_back(pod->pod, pod->allocation);
      plan_.waits.erase(pod->pod);
    }
    return run;
  }

  void Evict(Waiter& waiter, Preemption preemption) {
    Claim claim{&waiter, std::move(preemption.placements)};
    for (const auto& [run, grounds] : preemption.victims) {
      claim.victims.push_back(run->about.title);
      if (run->has_preempted && reversed_.insert(run->about.arrival).second) ++cluster_.reversals[run->about.arrival];
      const std::string message = DescribeEviction(cluster_.tree, waiter, grounds);
      for (Holding* pod : run->pods) {
        if (pod->leaving != 0) continue;
        plan_.evictions.push_back({pod->pod, run->about.id, waiter.about.id, std::string(NameOf(grounds)), message});
        cluster_.MarkLeaving(*pod);
      }
    }
    claim.last_leaver = cluster_.running.last_serial();
    claim.tried_at = cluster_.changes;
    for (size_t i = 0; i < waiter.pods.size(); ++i)
      plan_.nominations.emplace_back(waiter.pods[i],
                                     cluster_.placer.fleet.at(claim.placements[i].seat.node).node->name);
    cluster_.AddClaim(std::move(claim));
  }

  void ExplainAhead(const Waiter& of) {
    for (; !unexplained_.empty(); unexplained_.pop_back()) {
      Waiter* waiter = cluster_.waiting.Find(unexplained_.back());
      if (waiter != nullptr && !(Turn(*waiter) < Turn(of))) return;
      if (waiter != nullptr && waiter->line->refused_at >= cluster_.opened_at) ListWait(*waiter);
    }
  }

  void ListWaits() {
    for (Waiter* waiter : cluster_.waiting.InOrder()) {
      if (!plan_.waits.contains(waiter->pods.front())) ListWait(*waiter);
    }
    for (const Claim& claim : cluster_.holds.claims) ListWait(*claim.waiter);
  }

  void ListWait(Waiter& waiter) {
    const auto wait = WhyWaiting(cluster_, waiter);
    for (size_t i = 0; wait && i < waiter.pods.size(); ++i) plan_.waits[waiter.pods[i]] = *wait;
  }

  Cluster& cluster_;
  bool list_waits_;
  std::int64_t old_runs_;  // What this decision starts, it does not evict.
  std::int64_t wasted_ = 0;
  PreemptionHopes hopes_;
  Plan plan_;
  Books books_;
  std::vector<const Option*> options_;
  std::set<std::int64_t> reversed_;
  Strings unexplained_;  // The last turn first.
};

}  // namespace

Plan Decide(Cluster& cluster, bool list_waits) { return Decision(cluster, list_waits).Make(); }

}  // namespace berth
