// A cheap check that skips the search for preemption victims where it cannot succeed.
#pragma once

#include <vector>

#include "engine/cluster_state.h"

namespace berth::engine {

class PreemptionPrefilter {
 public:
  explicit PreemptionPrefilter(ClusterState& cluster) : cluster_(cluster) {}

  bool MayPreempt(EquivalenceClass& eq_class);
  // Whether a failed search for victims could succeed on a retry, although the cluster has not changed.
  [[nodiscard]] bool IsRetryDue(const EquivalenceClass& eq_class) const {
    return eq_class.next_search || eq_class.postponement;
  }

 private:
  // A summary of the queues under one cohort that borrow quota and have running workloads.
  struct Borrowers {
    bool any = false;
    std::int64_t lowest_priority = kSaturated;
    double highest_share = 0;  // Highest fair share among the cohort's direct children.
  };

  bool HasSomeoneToEvict(EquivalenceClass& eq_class);
  bool HasSomeoneToKill(const EquivalenceClass& eq_class);
  bool MayReclaim(EquivalenceClass& eq_class, const Member& queue);
  bool IsOwedSomething(const Member& queue, const Debits& debits, std::int64_t count);
  void CountBorrowers(const Member& root);

  ClusterState& cluster_;
  std::vector<const AssignedPod*> slow_to_stop_;  // Terminating pods with much of their grace period left.
  std::int64_t last_terminating_ = 0;             // The last one that has been looked at for that.
  std::vector<Borrowers> borrowers_;              // Indexed by MemberId.
  std::vector<std::int64_t> counted_at_;          // ClusterState::changes at the last count, by root cohort.
};

}  // namespace berth::engine
