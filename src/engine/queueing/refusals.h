// Spares a decision the requests that are at least as large as one that it has just refused, and otherwise alike. So
// jobs that all differ in CPU or memory cost little more than jobs of a few sizes.
#pragma once

#include "engine/cluster_state.h"

namespace berth::engine {

// Whether all of a long sub-queue must wait, since no card is free and it can neither evict nor buy.
bool MustAllWait(ClusterState& cluster, const SubQueue& sub_queue);

// Lasts for one pass over the queues. The classes of a sub-queue must come in their order.
class RefusalMemo {
 public:
  explicit RefusalMemo(ClusterState& cluster);

  void Note(EquivalenceClass& eq_class);
  // Whether a noted refusal holds for the class too. If so, it takes over what that search found out.
  bool Covers(EquivalenceClass& eq_class);

 private:
  [[nodiscard]] int CountReservationsPassed(const PendingWorkload& pending) const;
  [[nodiscard]] bool IsPlentiful(EquivalenceClass& eq_class, const char* resource, Total least_free) const;
  void MeasureNodes();

  ClusterState& cluster_;
  std::int64_t pass_;
  bool has_any_ = false;
  Duration backfill_window_{};  // The longest that a job may run and still pass some reservation.
  std::int64_t noted_ = 0;      // Refusals since the nodes were measured.
  std::int64_t measured_at_ = -1;
  Total least_free_cpu_ = 0;
  Total least_free_memory_ = 0;
};

}  // namespace berth::engine
