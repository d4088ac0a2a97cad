#include "standalone/owned_pods.h"

#include <algorithm>

#include "api/allocation.h"
#include "api/gpu_faults.h"
#include "document/json.h"
#include "standalone/pod_edits.h"

namespace berth::standalone {

void OwnedPods::Observe(const std::string& name, const Value* pod) {
  const auto before = pods.extract(name);
  if (pod == nullptr) return;
  const bool was_staying = before && !before.mapped().leaving;
  const bool was_evicted = before && before.mapped().evicted;
  if (before && HasFinished(*pod)) {
    uncounted.peak_memory = std::max(uncounted.peak_memory, (*pod)["status"]["peakMemoryBytes"].AsInt());
    uncounted.last_end = std::max(uncounted.last_end, (*pod)["status"]["endTime"].text());
    uncounted.queue = ReadAllocation(*pod).value_or(Allocation{}).queue;
  }
  if (!HasFinished(*pod)) {
    pods[name] = {UidOf(*pod),
                  workloads::IndexOf(*pod),
                  AnnotationOf(*pod, kTemplateAnnotation),
                  IsRunning(*pod),
                  IsBeingDeleted(*pod) || IsEvicted(*pod),
                  IsEvicted(*pod) && !IsBeingDeleted(*pod),
                  (*pod)["spec"]["nodeName"].text()};
    // As on Kubernetes, deleting a running pod of a Job fails it.
    const bool deleted = was_staying && IsBeingDeleted(*pod) && FindCondition(*pod, kDisrupted) == nullptr;
    if (!deleted || owner.kind != "Job") return;
    uncounted.failures.push_back({*pod, fmt::format("pod {} was deleted", name)});
  } else if ((was_staying || was_evicted) && (*pod)["status"]["phase"].text() == "Succeeded") {
    ++uncounted.succeeded;
    if (const auto index = workloads::IndexOf(*pod)) uncounted.completed_indexes.Add(*index);
  } else if (was_evicted) {
    ++uncounted.evicted;
    uncounted.last_eviction = (*pod)["status"]["message"].text();
  } else if (was_staying) {
    uncounted.failures.push_back({*pod, fmt::format("pod {} failed: {}", name, (*pod)["status"]["message"].text())});
  }
}

ReplicaManager::ReplicaManager(store::Store& store, const OwnedPods& owned_pods, const Value& owner,
                               const workloads::OwnerSpec& spec, Time now)
    : store_(store),
      owned_pods_(owned_pods),
      owner_(owner),
      spec_(spec),
      now_(now),
      template_hash_(fmt::format("{:016x}", StableHash(ToJson(workloads::PodTemplate(owner, spec))))) {}

void ReplicaManager::DeleteWithoutFailure(const std::string& name, std::string_view reason) {
  deleted_.insert(name);
  if (auto pod = store_.Get({"Pod", owned_pods_.owner.ns, name}))
    DeletePodWithoutFailure(store_, std::move(*pod), now_, reason);
}

void ReplicaManager::DeleteOutdated(bool running_too) {
  for (const auto& [name, pod] : owned_pods_.pods) {
    if (!pod.leaving && pod.template_hash != template_hash_ && (running_too || !pod.running))
      DeleteWithoutFailure(name, "Replaced");
  }
}

void ReplicaManager::DeleteBeyond(std::int64_t wanted, std::string_view reason) {
  if (std::ssize(owned_pods_.pods) <= wanted) return;
  std::vector<std::tuple<bool, size_t, std::string>> staying;  // Sorts running, low-numbered pods first, to keep.
  for (const auto& [name, pod] : owned_pods_.pods) {
    if (!pod.leaving && !deleted_.contains(name)) staying.emplace_back(!pod.running, name.size(), name);
  }
  std::ranges::sort(staying);
  for (auto i = wanted; i < std::ssize(staying); ++i) DeleteWithoutFailure(std::get<std::string>(staying[i]), reason);
}

void ReplicaManager::CreateMissing(workloads::Progress progress, std::int64_t first_number) {
  for (const auto& [name, pod] : owned_pods_.pods) {
    // Replaces a gang's pods only once all terminating ones are gone, or they would start one by one.
    if (spec_.gang && pod.running && (pod.leaving || deleted_.contains(name))) return;
    if (!pod.running && deleted_.contains(name)) continue;
    ++progress.active;
    if (pod.index) progress.taken_indexes.Add(*pod.index);
  }
  workloads::PodMaker maker(owner_, spec_, std::move(progress), first_number);
  const auto is_taken = [&](const std::string& name) {
    return store_.Get({"Pod", owned_pods_.owner.ns, name}).has_value();
  };
  while (auto pod = maker.Next(is_taken)) {
    Annotate(*pod, kTemplateAnnotation, template_hash_);
    Annotate(*pod, kAttemptAnnotation, std::to_string(owner_["status"][kEvictions].AsInt() + 1));
    if (const std::string& faults = AnnotationOf(owner_, kGpuFaultsAnnotation); GpuFaultRecord(faults).IsRecent(now_))
      Annotate(*pod, kGpuFaultsAnnotation, faults);
    pod->At("status").At("phase") = "Pending";
    store_.Put(std::move(*pod));
  }
}

}  // namespace berth::standalone
