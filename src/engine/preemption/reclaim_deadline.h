// Bounds how long a borrower or a guest can delay the job that takes its place, to Settings::reclaim_within. Its
// disruption budget holds for the first half of that time. Shortly before the end, its pods are killed, whatever grace
// period they have left.
#pragma once

#include "engine/cluster_state.h"
#include "engine/plan.h"

namespace berth::engine {

// Whether the pod holds what a workload of the class may take back.
bool IsGuestOrBorrower(const ClusterState& cluster, const AssignedPod& pod, const EquivalenceClass& to);

// The nominations of guests and borrowers, which a workload of the class could evict as soon as they started.
std::vector<Nomination*> FindBorrowersNominations(ClusterState& cluster, EquivalenceClass& eq_class);

// Starts the class's clock if it is within its quota, or if only a borrower's or a guest's budget stopped it.
void NoteRefusal(ClusterState& cluster, EquivalenceClass& eq_class, bool by_budget);
// Call after a search for victims that respected all disruption budgets. Returns whether to search again without the
// budgets of borrowers and guests.
bool MayOverrideBudgets(ClusterState& cluster, EquivalenceClass& eq_class, bool found);
// When the budgets that keep the class waiting stop holding. Nothing if there are none, or they hold for ever.
std::optional<Time> BudgetsHoldUntil(const ClusterState& cluster, const EquivalenceClass& eq_class);

// The terminating pods that may stay for longer than that time, and that a workload of the class may not kill.
std::vector<const AssignedPod*> FindLingeringPods(const ClusterState& cluster, const EquivalenceClass& eq_class);

// Call for a new nomination.
void SetKillTime(ClusterState& cluster, const Nomination& nomination, bool has_new_victims);
// Adds to the plan the terminating pods that are in the nomination's way past its time.
void KillOverduePods(ClusterState& cluster, const Nomination& nomination, Plan& plan);
// When the last terminating pod that is in the nomination's way will have been killed, by berth or at the end of its
// grace period.
Time LatestStart(const ClusterState& cluster, const Nomination& nomination);

}  // namespace berth::engine
