#include "control/local/pod_edits.h"

#include "manifest/allocation.h"

namespace berth {

bool IsRunning(const Value& pod) { return HasAllocation(pod) && !HasFinished(pod); }

void DeletePod(Store& store, Value pod, Time now, bool skip_grace) {
  if (!IsRunning(pod)) return store.Remove(KeyOf(pod));
  if (IsBeingDeleted(pod) && !skip_grace) return;
  pod.At("metadata").At("deletionTimestamp") = FormatTime(now);
  if (skip_grace) pod.At("metadata").At("deletionGracePeriodSeconds") = 0;
  store.Put(std::move(pod));
}

void DismissPod(Store& store, Value pod, Time now, std::string_view reason) {
  SetCondition(pod, kDisrupted, true, reason);
  DeletePod(store, std::move(pod), now);
}

void StopPod(Store& store, Value pod, std::string_view reason, std::string_view message) {
  if (!IsRunning(pod)) return store.Remove(KeyOf(pod));
  if (FindCondition(pod, kDisrupted) != nullptr) return;
  SetCondition(pod, kDisrupted, true, reason, message);
  store.Put(std::move(pod));
}

}  // namespace berth
