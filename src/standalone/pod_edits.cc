#include "standalone/pod_edits.h"

#include <algorithm>

#include "api/allocation.h"
#include "manifest/core/attempts.h"

namespace berth::standalone {

std::vector<Value> PodsUnder(store::Store& store, const Value& owner) {
  std::vector<Value> pods;
  for (Value& owned : store.OwnedBy(UidOf(owner)))
    std::ranges::move(KeyOf(owned).kind == "Pod" ? std::vector{std::move(owned)} : PodsUnder(store, owned),
                      std::back_inserter(pods));
  return pods;
}

bool IsRunning(const Value& pod) { return HasAllocation(pod) && !HasFinished(pod); }

void DeletePod(store::Store& store, Value pod, Time now, bool skip_grace) {
  if (!IsRunning(pod)) return store.Remove(KeyOf(pod));
  if (IsBeingDeleted(pod) && !skip_grace) return;
  pod.At("metadata").At("deletionTimestamp") = FormatTime(now);
  if (skip_grace) pod.At("metadata").At("deletionGracePeriodSeconds") = 0;
  store.Put(std::move(pod));
}

void DeletePodWithoutFailure(store::Store& store, Value pod, Time now, std::string_view reason) {
  SetCondition(pod, kDisrupted, true, reason);
  DeletePod(store, std::move(pod), now);
}

void EvictPod(store::Store& store, Value pod, std::string_view cause, std::string_view message) {
  StopPod(store, std::move(pod), kPreempted, fmt::format("{} ({})", message, cause));
}

void RequeuePod(Value& pod, Time now) {
  const Value status = pod["status"];
  const auto time_of = [&](const char* key) { return ParseTime(status[key].text()).value_or(now); };
  const Seconds ran = std::chrono::floor<Seconds>(time_of("endTime") - time_of("startTime"));
  pod.At("status") = Value::Map({{"phase", "Pending"},
                                 {kEvictions, status[kEvictions].AsInt() + 1},
                                 {kSecondsRun, status[kSecondsRun].AsInt() + ran.count()},
                                 {"lastEviction", status["message"]},
                                 {"requeueTime", FormatTime(now)},
                                 {"attempts", status["attempts"]}});
  manifest::RecordAttempt(pod.At("status").At("attempts"),
                          {status[kEvictions].AsInt() + 1, time_of("startTime"), pod["spec"]["nodeName"].text()}, now,
                          status["message"].text());
  pod.At("metadata").Erase("deletionGracePeriodSeconds");
  for (const char* key : {kAllocationAnnotation, kGpusAnnotation}) RemoveAnnotation(pod, key);
  if (!status["pinned"].IsTrue()) pod.At("spec").Erase("nodeName");
}

void StopPod(store::Store& store, Value pod, std::string_view reason, std::string_view message) {
  if (!IsRunning(pod)) return store.Remove(KeyOf(pod));
  if (FindCondition(pod, kDisrupted) != nullptr) return;
  SetCondition(pod, kDisrupted, true, reason, message);
  store.Put(std::move(pod));
}

}  // namespace berth::standalone
