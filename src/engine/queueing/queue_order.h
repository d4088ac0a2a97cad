// Which sub-queue goes next, when several have a workload that may start.
//
// Within a ClusterQueue, the LocalQueue that has used least. Within a cohort with fair sharing, at each level the
// member that would not borrow, and then the one with the lower share, counting its workload as started. Otherwise the
// workload that borrows less. Then priority; where users take turns, the user who has used least; and then arrival.
// Guests come after all others.
#pragma once

#include <span>
#include <vector>

#include "engine/cluster_state.h"

namespace berth::engine {

struct QueueHead {
  SubQueue* sub_queue = nullptr;
  SubQueue::EquivalenceClasses::iterator next;  // The next equivalence class to try; earlier ones were refused.
  PendingWorkload* pending = nullptr;           // The first workload of `next`.
  bool stale = true;                            // Whether `pending` and the fields below need recomputing.

  bool evaluated = false;  // Whether `flavor_assignments` are those of `pending`.
  std::vector<const FlavorAssignment*> flavor_assignments;
  double past_use = 0;
  double past_use_of_user = 0;
  int borrow_level = 0;
  std::vector<double> shares;  // Fair shares along the queue's cohort path; empty without fair sharing.
};

// Computes what queue heads are ordered by, as if the workload started with its `flavor_assignments`, one for each pod
// set.
void Evaluate(ClusterState& cluster, QueueHead& queue_head);

// The first workload of a StrictFIFO queue, ignoring `without`.
const PendingWorkload* HeadOf(ClusterState& cluster, MemberId queue, const PendingWorkload* without = nullptr);

// Puts queue heads into the order that Choose() requires.
void Arrange(const QuotaTree& tree, std::vector<QueueHead>& queue_heads);
// The queue head to try next. Requires at least one.
QueueHead& Choose(const QuotaTree& tree, std::span<QueueHead> queue_heads);

}  // namespace berth::engine
