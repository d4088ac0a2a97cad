// Tells quickly for which equivalence classes a search for victims would be in vain.
#pragma once

#include <vector>

#include "engine/cluster_state.h"

namespace berth::engine {

class PreemptionPrefilter {
 public:
  explicit PreemptionPrefilter(ClusterState& cluster) : cluster_(cluster) {}

  bool MayPreempt(EquivalenceClass& eq_class);
  // Whether a search that found nothing could end otherwise now, though nothing has changed.
  [[nodiscard]] bool IsRetryDue(const EquivalenceClass& eq_class) const { return eq_class.next_search.has_value(); }

 private:
  // Of the queues below a member that borrow, and that run something.
  struct Borrowers {
    bool any = false;
    std::int64_t lowest_priority = kSaturated;
    double highest_share = 0;  // Of its own members.
  };

  bool HasSomeoneToEvict(EquivalenceClass& eq_class);
  bool MayReclaim(EquivalenceClass& eq_class, const Member& queue);
  bool IsOwedSomething(const Member& queue, const Debits& debits, std::int64_t count);
  void Survey(const Member& root);

  ClusterState& cluster_;
  std::vector<Borrowers> borrowers_;       // By member.
  std::vector<std::int64_t> surveyed_at_;  // By root.
};

}  // namespace berth::engine
