// Ends circles of evictions, which arise when priorities and quotas disagree. A reversal is the eviction of a workload
// that had itself preempted, or the loss of the place that it had preempted for. After three, it may preempt again only
// once other jobs have come or gone, and after a pause that doubles each time.
#pragma once

#include <algorithm>

#include "engine/cluster_state.h"

namespace berth::engine {

// When the workload with this arrival number may next preempt. kFarFuture until other jobs come or go.
inline Time PreemptionAllowedAt(const ClusterState& cluster, std::int64_t arrival) {
  constexpr int kMaxReversals = 3;
  constexpr Duration kFirstPause = std::chrono::minutes(10);
  const ClusterState::Reversals* reversals = cluster.reversals.Find(arrival);
  if (reversals == nullptr || reversals->count < kMaxReversals) return cluster.now;
  if (reversals->turnover == cluster.turnover) return kFarFuture;
  return reversals->time + kFirstPause * (1 << std::min(reversals->count - kMaxReversals, 20));
}

}  // namespace berth::engine
