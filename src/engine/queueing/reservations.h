// Keeps large jobs from starving. A workload that has waited too long reserves the resources that are expected to come
// free first. Later workloads may backfill those resources only if they are expected to end in time.
#pragma once

#include "engine/cluster_state.h"

namespace berth::engine {

// Whether a workload of this class could start without borrowing quota.
bool StaysWithinQuota(ClusterState& cluster, EquivalenceClass& eq_class);

// Makes, renews and drops reservations. It does nothing before Holds::review_at.
void ReviewReservations(ClusterState& cluster);

bool EndsInTime(const ClusterState& cluster, const PendingWorkload& pending, const Reservation& reservation);
// Whether this pod, which the reservation did not block, is on a reserved node or has overdrawn the reserved quota.
bool IsUndercut(const Reservation& reservation, const AssignedPod& pod);

// A guest's reservation blocks only guests, and any other blocks every guest that would not end in time. Otherwise a
// reservation blocks the pending workload unless that workload:
// - is ahead of the reserving workload, by priority, and then by its user's turn or by age;
// - is expected to end before the reserving workload could start;
// - stays within its own quota in a cohort from which the reserving workload would borrow, now or when its place is
// free;
// - or is owed more by fair sharing. Otherwise an old backlog would outweigh every weight.
bool Blocks(ClusterState& cluster, Reservation& reservation, const PendingWorkload& pending);
// Whether a sub-queue that a reservation blocked is now owed more by fair sharing than the reservation's own.
bool HasReservationYielded(ClusterState& cluster);

// Prepares the cluster state for trying `pending`: frees the cards of terminating pods if `vacate`, books the holds
// that apply to it, and lifts the others. Fills `quota_views` with the ledgers in which it must fit,
// ClusterState::settled first. To start now, it must also fit in ClusterState::ledger, and beside the terminating pods.
void ApplyHolds(ClusterState& cluster, const PendingWorkload& pending, QuotaViews& quota_views, bool vacate = true);

}  // namespace berth::engine
