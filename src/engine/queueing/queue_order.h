// Which sub-queue goes next, when several have a workload that may start.
//
// Within a ClusterQueue, the LocalQueue that has used least. Within a cohort with fair sharing, at each level the
// member that would not borrow, and then the one with the lower share, counting its workload as started. Otherwise the
// workload that borrows less. Then priority, and then arrival.
#pragma once

#include <span>
#include <vector>

#include "engine/cluster_state.h"

namespace berth::engine {

struct QueueHead {
  SubQueue* sub_queue = nullptr;
  SubQueue::EquivalenceClasses::iterator next;  // The equivalence classes before it have been refused.
  PendingWorkload* pending = nullptr;           // Of that equivalence class.
  bool stale = true;                            // Whether all from `pending` on has to be worked out anew.

  bool evaluated = false;  // Whether `flavor_assignments` are those of `pending`.
  std::vector<const FlavorAssignment*> flavor_assignments;
  double past_use = 0;
  int borrow_level = 0;
  std::vector<double> shares;  // Along its queue's path, in a cohort with fair sharing.
};

// Works out the standing of a queue head whose workload would be given its `flavor_assignments`, one for each pod set.
void Evaluate(ClusterState& cluster, QueueHead& queue_head);

// The workload whose turn it is in a StrictFIFO queue, if `without` is thought away.
const PendingWorkload* HeadOf(ClusterState& cluster, MemberId queue, const PendingWorkload* without = nullptr);

// Puts queue heads into the order that Choose() requires.
void Arrange(const QuotaTree& tree, std::vector<QueueHead>& queue_heads);
// Requires at least one.
QueueHead& Choose(const QuotaTree& tree, std::span<QueueHead> queue_heads);

}  // namespace berth::engine
