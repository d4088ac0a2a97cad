#include "engine/preemption/search.h"

#include <algorithm>

#include "engine/admission/admission.h"
#include "engine/preemption/loss.h"

namespace berth::engine {
namespace {

// Once a class's failed searches have examined more workloads than this, the class backs off for 1 ms per workload. In
// a cluster of fewer pods than this, the count restarts with each search, so that a backoff is rare.
constexpr std::int64_t kLongSearch = 2000;

class Search {
 public:
  Search(ClusterState& cluster, const PendingWorkload& pending, const QuotaViews& quota_views, std::int64_t last_serial)
      : cluster_(cluster),
        pending_(pending),
        candidates_(cluster.waiting.CandidatesOf(*pending.eq_class)),
        last_serial_(last_serial),
        trial_(cluster.placer, quota_views) {}

  std::optional<Preemption> Find() {
    Preemption found;
    while (found.flavor_assignments.size() < candidates_.pod_sets.size()) {
      const PodSetGroup pod_set_group = PodSetGroupAt(candidates_, found.flavor_assignments.size());
      const auto domain = NeedsOneDomain(pod_set_group) ? ChooseDomain(pod_set_group) : TopologyDomain{};
      if (!domain || !MakeRoom(pod_set_group, *domain, found)) return std::nullopt;
    }
    if (candidates_.pod_sets.size() > 1) ShareVictims(found);
    found.placements = trial_.Finish();
    return found;
  }

  [[nodiscard]] std::int64_t work() const { return work_; }
  [[nodiscard]] std::optional<Time> postponed_until() const { return postponed_until_; }

 private:
  struct Choice {
    const FlavorAssignment* flavors = nullptr;
    VictimList victims;
    int mode = 0;  // 0: no victims; 1: victims only in other queues; 2: some in the workload's own queue.
    int borrow_level = 0;
  };

  bool MakeRoom(PodSetGroup pod_set_group, const TopologyDomain& domain, Preemption& found) {
    for (const PodSetCandidates& pod_set : pod_set_group) {
      const auto choice = ChooseOption(pod_set, domain);
      if (!choice) return false;
      for (const Victim& victim : choice->victims) trial_.Evict(*found.victims.emplace_back(victim).admitted);
      found.flavor_assignments.push_back(choice->flavors);
      if (!AdmitWith(trial_, *choice->flavors, pod_set.count, domain)) return false;
    }
    return true;
  }

  // Picks the domain that is cheapest to clear, among the emptiest few that could hold the pod set group.
  std::optional<TopologyDomain> ChooseDomain(PodSetGroup pod_set_group) {
    constexpr int kDomainsCompared = 8;
    std::multimap<std::int64_t, TopologyDomain, std::greater<>> domains;
    for (TopologyDomain& domain : FindDomainsIfVacant(cluster_.placer, cluster_.vacant, pod_set_group)) {
      const PodSetCandidates& first = pod_set_group.front();
      std::int64_t room = 0;
      for (const FlavorAssignment& flavors : first.flavor_assignments)
        room = std::max(room, CountPods(FindVacancies(flavors.finder, domain.nodes, first.count)));
      domains.emplace(room, std::move(domain));
    }
    std::optional<TopologyDomain> best;
    std::tuple<std::int64_t, Total, std::int64_t> least;  // The victims' highest priority, their loss and their GPUs.
    int compared = 0;
    for (const auto& [room, domain] : domains) {
      const Trial::Mark mark = trial_.mark();
      Preemption tried;
      const bool cleared = MakeRoom(pod_set_group, domain, tried);
      trial_.RollBackTo(mark);
      if (!cleared) continue;
      std::int64_t priority = -kSaturated;
      std::int64_t milli_gpus = 0;
      for (const Victim& victim : tried.victims) {
        priority = std::max(priority, victim.admitted->about.priority);
        milli_gpus += victim.admitted->CountMilliGpus();
      }
      const std::tuple cost(priority, LossOf(tried.victims, cluster_.now), milli_gpus);
      if (!best || cost < least) std::tie(best, least) = std::pair(domain, cost);
      if (tried.victims.empty() || ++compared == kDomainsCompared) break;
    }
    return best;
  }

  // A later pod set's victims may have made an earlier one's needless.
  void ShareVictims(Preemption& found) {
    const auto fits = [&] {
      const Trial::Mark mark = trial_.mark();
      const bool all = AdmitAs(trial_, candidates_, found.flavor_assignments);
      trial_.RollBackTo(mark);
      return all;
    };
    const std::vector<Placement> placements = trial_.Finish();

    for (const Victim& victim : found.victims) trial_.Evict(*victim.admitted);
    if (fits()) {
      found.victims = PutBack(trial_, found.victims, fits);
      AdmitAs(trial_, candidates_, found.flavor_assignments);
    } else {
      for (const Placement& placement : placements) trial_.Place(placement);
    }
  }

  // Chooses the pod set's flavors according to Kueue's flavorFungibility.
  std::optional<Choice> ChooseOption(const PodSetCandidates& pod_set, const TopologyDomain& domain) {
    const Fungibility& fungibility = candidates_.fungibility;
    const auto rank = [&](const Choice& of) {
      return fungibility.prefer_preemption ? std::pair(of.borrow_level, of.mode) : std::pair(of.mode, of.borrow_level);
    };
    std::optional<Choice> best;
    for (const FlavorAssignment& flavors : pod_set.flavor_assignments) {
      auto choice = Weigh(flavors, pod_set.count, domain);
      if (!choice) continue;
      const bool goes_on = (choice->mode > 0 && fungibility.next_when_preempting) ||
                           (choice->borrow_level > 0 && fungibility.next_when_borrowing);
      if (!goes_on) return choice;
      if (!best || rank(*choice) < rank(*best)) best = std::move(choice);
    }
    return best;
  }

  std::optional<Choice> Weigh(const FlavorAssignment& flavors, std::int64_t count, const TopologyDomain& domain) {
    const auto demand = DemandOf(flavors, count);
    if (!demand) return std::nullopt;
    const Trial::Mark mark = trial_.mark();
    std::optional<VictimList> victims;
    if (AdmitWith(trial_, flavors, count, domain, PlacementStrategy::kPacked)) victims.emplace();
    trial_.RollBackTo(mark);
    for (const BorrowingTerms terms :
         victims || !pending_.about.may_preempt ? std::vector<BorrowingTerms>{} : TermsFor(*demand)) {
      // The terms before these allow more, so these can help only if what those found must wait.
      if (terms == BorrowingTerms::kNoEvening && cluster_.settings.patience && !postponed_until_) continue;
      victims =
          SelectVictims(cluster_, trial_, {pending_, flavors, count, *demand, terms, last_serial_, domain}, work_);
      if (victims && WouldComeBack(*victims, *demand)) victims.reset();
      if (const auto until = victims ? PostponeEviction(cluster_, pending_, *victims) : std::nullopt) {
        postponed_until_ = std::min(postponed_until_.value_or(*until), *until);
        victims.reset();
      }
      if (victims) break;
    }
    if (!victims) return std::nullopt;
    Choice choice{&flavors, std::move(*victims)};
    for (const Victim& victim : choice.victims) {
      trial_.Evict(*victim.admitted);
      choice.mode = std::max(choice.mode, victim.preemption_reason == PreemptionReason::kInQueue ? 2 : 1);
    }
    choice.borrow_level = trial_.ledger().BorrowLevel(*demand, 1);
    trial_.RollBackTo(mark);
    return choice;
  }

  // Whether the job would borrow so much that a victim is left within its own quota, and evicts the job in turn.
  bool WouldComeBack(const VictimList& victims, const Debits& demand) {
    if (candidates_.queue == kNone) return false;
    const QuotaTree& tree = cluster_.tree;
    const Trial::Mark mark = trial_.mark();
    for (const Victim& victim : victims) trial_.Evict(*victim.admitted);
    const bool any = std::ranges::any_of(victims, [&](const Victim& victim) {
      const AdmittedWorkload& admitted = *victim.admitted;
      if (victim.preemption_reason != PreemptionReason::kReclaimWhileBorrowing &&
          victim.preemption_reason != PreemptionReason::kFairSharing)
        return false;
      const Member& theirs = tree.member(admitted.queue);
      const Victims policy = theirs.queue->preemption.reclaim;
      const bool may_evict = policy == Victims::kAny ||
                             (policy == Victims::kLowerPriority && admitted.about.priority > pending_.about.priority);
      const size_t fork = tree.Fork(candidates_.queue, admitted.queue);
      return may_evict && admitted.about.may_preempt &&
             trial_.ledger().BorrowLevel(demand, 1) > tree.member(tree.member(candidates_.queue).path[fork]).height &&
             trial_.ledger().BorrowLevel(admitted.pods.front()->debits, admitted.staying) <=
                 tree.member(theirs.path[fork]).height;
    });
    trial_.RollBackTo(mark);
    return any;
  }

  // The quota that `count` pods need together. Nothing if they could never have this flavor assignment.
  [[nodiscard]] std::optional<Debits> DemandOf(const FlavorAssignment& flavors, std::int64_t count) const {
    const NodeFinder& finder = flavors.FinderOn(cluster_.vacant);
    const auto assignment = finder.Find();
    if (!assignment) return std::nullopt;
    Debits demand = flavors.DebitsFor(cluster_.vacant.fleet, *assignment);
    for (size_t i = 0; i < demand.size(); ++i) {
      if (Total{flavors.debits[i].amount} * count > cluster_.tree.account(demand[i].account).ceiling)
        return std::nullopt;
      demand[i].amount = Saturate(Total{demand[i].amount} * count);
    }
    return demand;
  }

  [[nodiscard]] std::vector<BorrowingTerms> TermsFor(const Debits& demand) const {
    if (candidates_.queue == kNone) return {BorrowingTerms::kMayBorrow};
    const PreemptionPolicy& policy = cluster_.tree.member(candidates_.queue).queue->preemption;
    if (policy.reclaim == Victims::kNever || trial_.ledger().BorrowLevel(demand, 1) == 0)
      return {BorrowingTerms::kMayBorrow};
    // The queue can get within its nominal quota only by evicting some of its own workloads.
    const bool may_shrink =
        policy.within_queue != Victims::kNever && std::ranges::all_of(demand, [&](const Debit& debit) {
          return debit.amount <= cluster_.tree.account(debit.account).subtree;
        });
    std::vector<BorrowingTerms> terms{BorrowingTerms::kMayBorrow};
    if (cluster_.tree.RootOf(candidates_.queue).fair) {
      terms = {BorrowingTerms::kFinalShare, BorrowingTerms::kInitialShare, BorrowingTerms::kNoEvening};
      if (!cluster_.settings.patience) terms = {BorrowingTerms::kNoEvening};
    }
    if (may_shrink) terms.push_back(BorrowingTerms::kWithinNominal);
    const bool under_nominal = std::ranges::all_of(demand, [&](const Debit& debit) {
      return trial_.ledger().Used(debit.account) < cluster_.tree.account(debit.account).subtree;
    });
    if (terms.front() == BorrowingTerms::kMayBorrow && !policy.while_borrowing && under_nominal)
      std::ranges::reverse(terms);
    return terms;
  }

  ClusterState& cluster_;
  const PendingWorkload& pending_;
  const FlavorCandidates& candidates_;
  std::int64_t last_serial_;
  Trial trial_;
  std::int64_t work_ = 0;
  std::optional<Time> postponed_until_;
};

}  // namespace

bool PrefersPreemption(const FlavorCandidates& candidates) {
  return !candidates.fungibility.next_when_preempting || candidates.fungibility.prefer_preemption;
}

std::optional<Preemption> FindVictims(ClusterState& cluster, const PendingWorkload& pending,
                                      const QuotaViews& quota_views, std::int64_t last_serial, std::int64_t& examined) {
  Search search(cluster, pending, quota_views, last_serial);
  const Time wake = std::exchange(cluster.wake, kFarFuture);
  auto found = search.Find();
  std::optional<Time>& next_search = pending.eq_class->next_search;
  // VictimRules sets `wake` when it spared a workload that started in this decision. Then search again at once.
  next_search = found || cluster.wake == kFarFuture ? std::nullopt : std::optional(cluster.now);
  cluster.work += search.work();
  examined += search.work();
  std::int64_t& in_vain = pending.eq_class->searched_in_vain;
  in_vain = found ? 0 : search.work() + (cluster.running.pod_count() > kLongSearch ? in_vain : 0);
  if (in_vain > kLongSearch) next_search = cluster.now + Duration(std::exchange(in_vain, 0));
  cluster.wake = std::min(wake, next_search.value_or(kFarFuture));
  pending.eq_class->postponement.reset();
  if (!found && search.postponed_until()) NotePostponement(cluster, *pending.eq_class, *search.postponed_until());
  return found;
}

}  // namespace berth::engine
