// Keeps large jobs from starving. A workload that has waited too long is given the place that is expected to come free
// first, and those behind it may use that place only if they should have left by then.
#pragma once

#include "engine/cluster_state.h"

namespace berth::engine {

// Whether it could stay within its queue's own quota.
bool StaysWithinQuota(ClusterState& cluster, EquivalenceClass& eq_class);

// Makes, renews and drops reservations. It does nothing before Holds::review_at.
void ReviewReservations(ClusterState& cluster);

bool EndsInTime(const ClusterState& cluster, const PendingWorkload& pending, const Reservation& reservation);
// Whether a pod that the reservation did not bind has taken some of what it held.
bool IsUndercut(const Reservation& reservation, const AssignedPod& pod);

// A reservation holds against a workload unless that:
// - is ahead of it, by priority or by age;
// - should end in time;
// - stays within its own quota in a cohort from which the reserver would borrow;
// - or is owed more by fair sharing. Otherwise an old backlog would outweigh every weight.
bool Binds(ClusterState& cluster, Reservation& reservation, const PendingWorkload& pending);
// Whether someone whom a reservation has bound has come to be owed more since.
bool HasReservationYielded(ClusterState& cluster);

// Shows the cluster as the pending workload will find it once the pods that are leaving have left: it vacates their
// node assignments, books the holds that bind the pending workload and lifts the others, and gives the books in which
// it needs room, ClusterState::settled first. To start now, it needs room in ClusterState::ledger too, and beside the
// terminating pods.
void BindHolds(ClusterState& cluster, const PendingWorkload& pending, QuotaViews& quota_views, bool vacate = true);

}  // namespace berth::engine
