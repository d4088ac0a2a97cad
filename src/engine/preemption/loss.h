// The work that an eviction destroys, and when that is worth it.
//
// A victim loses its GPUs times its unsaved time. A job that only evens out shares, or has others moved, must first
// have waited for Settings::patience times that loss, counted in its own GPUs.
#pragma once

#include "engine/preemption/victim_selection.h"

namespace berth::engine {

// In whole minutes, so that jobs that started together rank alike.
inline std::int64_t UnsavedMinutesOf(const AdmittedWorkload& admitted, Time now) {
  return admitted.unsaved_since < now ? (now - admitted.unsaved_since) / std::chrono::minutes(1) : 0;
}

// In thousandths of a GPU-minute.
inline Total LossOf(const AdmittedWorkload& admitted, Time now) {
  return Total{admitted.CountMilliGpus()} * UnsavedMinutesOf(admitted, now);
}
Total LossOf(const VictimList& victims, Time now);

// The most that may be lost for the workload's sake by now.
Total AffordableLoss(const ClusterState& cluster, const PendingWorkload& pending);

// Nothing if the victims of fair sharing may go now. Otherwise when they may: kFarFuture if their loss grows faster
// than the wait pays for it.
std::optional<Time> PostponeEviction(const ClusterState& cluster, const PendingWorkload& pending,
                                     const VictimList& victims);

// Call after a search that found only victims that are not worth their loss yet.
void NotePostponement(ClusterState& cluster, EquivalenceClass& eq_class, Time until);
// When a class whose eviction is postponed should search for victims again.
Time NextSearchAfterPostponement(ClusterState& cluster, EquivalenceClass& eq_class);

}  // namespace berth::engine
