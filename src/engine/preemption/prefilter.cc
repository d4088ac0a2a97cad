#include "engine/preemption/prefilter.h"

#include <algorithm>

#include "engine/preemption/backoff.h"
#include "engine/preemption/loss.h"
#include "engine/preemption/reclaim_deadline.h"

namespace berth::engine {

bool PreemptionPrefilter::MayPreempt(EquivalenceClass& eq_class) {
  if (!eq_class.request->may_preempt || (!HasSomeoneToEvict(eq_class) && !HasSomeoneToKill(eq_class) &&
                                         FindBorrowersNominations(cluster_, eq_class).empty())) {
    eq_class.next_search.reset();
    eq_class.postponement.reset();
    if (eq_class.owed_since || !cluster_.running.terminating().empty()) NoteRefusal(cluster_, eq_class, false);
    return false;
  }
  if (const Time due = eq_class.postponement ? NextSearchAfterPostponement(cluster_, eq_class) : cluster_.now;
      due > cluster_.now) {
    cluster_.wake = std::min(cluster_.wake, due);
    return false;
  }
  if (eq_class.next_search && *eq_class.next_search > cluster_.now) {
    cluster_.wake = std::min(cluster_.wake, *eq_class.next_search);
    return false;
  }
  const Time allowed = PreemptionAllowedAt(cluster_, eq_class.first().about.arrival);
  if (allowed <= cluster_.now) return true;
  if (allowed == kFarFuture) return false;
  eq_class.next_search = allowed;
  cluster_.wake = std::min(cluster_.wake, allowed);
  return false;
}

bool PreemptionPrefilter::HasSomeoneToEvict(EquivalenceClass& eq_class) {
  const AdmittedWorkloads& running = cluster_.running;
  const MemberId queue = eq_class.sub_queue->queue;
  const auto lowest = [](const AdmittedWorkloads::ByVictimKey& workloads) {
    return workloads.empty() ? kSaturated : std::get<0>(workloads.begin()->first);
  };
  if (lowest(queue == kNone ? running.by_pod_priority() : running.In(kNone)) < eq_class.preemptor_rank()) return true;
  if (queue == kNone) return false;
  const Member& member = cluster_.tree.member(queue);
  const Victims within = member.queue->preemption.within_queue;
  const std::int64_t equal_too = within == Victims::kLowerOrNewerEqualPriority ? 1 : 0;
  if (within != Victims::kNever && lowest(running.In(queue)) < eq_class.request->priority + equal_too) return true;
  return member.queue->preemption.reclaim != Victims::kNever && member.path.size() > 1 && MayReclaim(eq_class, member);
}

// A pod that its owner has deleted is no victim, but only a nomination cuts its grace period short.
bool PreemptionPrefilter::HasSomeoneToKill(const EquivalenceClass& eq_class) {
  const auto& terminating = cluster_.running.terminating();
  for (auto each = terminating.upper_bound(last_terminating_); each != terminating.end(); ++each) {
    last_terminating_ = each->first;
    if (each->second->ends_by > cluster_.now + cluster_.settings.reclaim_within / 4)
      slow_to_stop_.push_back(each->second);
  }
  return std::ranges::any_of(slow_to_stop_,
                             [&](const AssignedPod* pod) { return IsGuestOrBorrower(cluster_, *pod, eq_class); });
}

bool PreemptionPrefilter::MayReclaim(EquivalenceClass& eq_class, const Member& queue) {
  const Member& root = cluster_.tree.member(queue.root());
  CountBorrowers(root);
  const PreemptionPolicy& policy = queue.queue->preemption;
  const Borrowers& all = borrowers_[queue.root()];
  const bool any_is_lower = all.lowest_priority < eq_class.request->priority;
  if (!all.any || (policy.reclaim == Victims::kLowerPriority && !any_is_lower)) return false;
  if (!root.fair && policy.while_borrowing && any_is_lower) return true;

  const std::vector<PodSetCandidates>& pod_sets = cluster_.waiting.CandidatesOf(eq_class).pod_sets;
  const auto is_owed = [&](const FlavorAssignment& flavors) {
    return IsOwedSomething(queue, flavors.debits, pod_sets.front().count);
  };
  return pod_sets.size() > 1 || std::ranges::any_of(pod_sets.front().flavor_assignments, is_owed);
}

// Whether, at some cohort level, the queue's subtree has own quota for the debits or a lower share than a borrower.
bool PreemptionPrefilter::IsOwedSomething(const Member& queue, const Debits& debits, std::int64_t count) {
  Ledger& ledger = cluster_.settled;
  const bool fair = cluster_.tree.member(queue.root()).fair;
  int level = ledger.BorrowLevel(debits, count);
  for (size_t i = 0; fair && level > 0 && i < debits.size(); ++i) {
    const bool may_be_contested = IsGpuResource(cluster_.tree.account(debits[i].account).resource) ||
                                  ledger.Available(debits[i].account) < Total{debits[i].amount} * count;
    if (may_be_contested) level = std::min(level, ledger.BorrowLevel({debits[i]}, count));
  }
  if (fair) ledger.Book(debits, count);
  bool owed = false;
  for (size_t depth = 1; depth < queue.path.size(); ++depth) {
    const Borrowers& rivals = borrowers_[queue.path[depth - 1]];
    const MemberId side = queue.path[depth];
    owed = owed || (rivals.any && (level <= cluster_.tree.member(side).height ||
                                   (fair && ledger.Share(side) < rivals.highest_share)));
  }
  if (fair) ledger.Book(debits, -count);
  return owed;
}

void PreemptionPrefilter::CountBorrowers(const Member& root) {
  const QuotaTree& tree = cluster_.tree;
  borrowers_.resize(tree.members().size());
  counted_at_.resize(tree.members().size(), -1);
  if (std::exchange(counted_at_[root.root()], cluster_.changes) == cluster_.changes) return;
  for (const MemberId queue : root.queues) {
    for (const MemberId step : tree.member(queue).path) borrowers_[step] = {};
  }
  const auto borrows = [&](const Holdings& holdings) {
    return std::ranges::any_of(holdings.accounts, [&](AccountId account) { return cluster_.settled.Borrows(account); });
  };
  for (const MemberId queue : root.queues) {
    const AdmittedWorkloads::ByVictimKey& workloads = cluster_.running.In(queue);
    const std::vector<MemberId>& path = tree.member(queue).path;
    if (workloads.empty() || std::ranges::none_of(tree.member(queue).resources, borrows)) continue;
    for (size_t depth = 1; depth < path.size(); ++depth) {
      Borrowers& above = borrowers_[path[depth - 1]];
      above = {true, std::min(above.lowest_priority, std::get<0>(workloads.begin()->first)),
               std::max(above.highest_share, root.fair ? cluster_.settled.Share(path[depth]) : 0)};
    }
  }
}

}  // namespace berth::engine
