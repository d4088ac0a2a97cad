// Finds a place for a workload that cannot start now, among running and terminating pods and others' holds.
#pragma once

#include "engine/preemption/search.h"

namespace berth::engine {

// Lasts for one decision. Workloads that start in that decision are no victims.
class PlaceSearch {
 public:
  explicit PlaceSearch(ClusterState& cluster) : cluster_(cluster), last_old_serial_(cluster.running.last_serial()) {}

  // Tries what costs others least first. Leaves in `lifted` the nominations that it has unbooked.
  std::optional<Preemption> FindPlace(PendingWorkload& pending, std::vector<Nomination*>& lifted);
  // One search, with the holds that the caller has booked.
  std::optional<Preemption> FindVictimsIn(const PendingWorkload& pending, const QuotaViews& quota_views) {
    return FindVictims(cluster_, pending, quota_views, last_old_serial_, examined_);
  }

  [[nodiscard]] std::int64_t last_old_serial() const { return last_old_serial_; }
  // How many workloads the searches have examined.
  [[nodiscard]] std::int64_t examined() const { return examined_; }

 private:
  std::optional<Preemption> Search(PendingWorkload& pending, const std::vector<const AssignedPod*>& staying);
  std::optional<Preemption> ReclaimFromUnderReservations(PendingWorkload& pending);

  ClusterState& cluster_;
  std::int64_t last_old_serial_;
  std::int64_t examined_ = 0;
  QuotaViews quota_views_;
};

}  // namespace berth::engine
