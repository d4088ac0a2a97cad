#include "control/local/brood.h"

#include <algorithm>

#include "control/local/pod_edits.h"
#include "document/json.h"
#include "manifest/gpu_faults.h"

namespace berth {

void Brood::Observe(const std::string& name, const Value* pod) {
  const auto before = pods.extract(name);
  if (pod == nullptr) return;
  const bool was_staying = before && !before.mapped().leaving;
  const bool was_evicted = before && before.mapped().evicted;
  if (!HasFinished(*pod)) {
    pods[name] = {UidOf(*pod),
                  IndexOf(*pod),
                  AnnotationOf(*pod, kTemplateAnnotation),
                  IsRunning(*pod),
                  IsBeingDeleted(*pod) || IsEvicted(*pod),
                  IsEvicted(*pod) && !IsBeingDeleted(*pod),
                  (*pod)["spec"]["nodeName"].text()};
    // As on Kubernetes, deleting a running pod of a Job fails it.
    const bool deleted = was_staying && IsBeingDeleted(*pod) && FindCondition(*pod, kDisrupted) == nullptr;
    if (!deleted || owner.kind != "Job") return;
    ++news.failed;
    news.last_failure = fmt::format("pod {} was deleted", name);
  } else if ((was_staying || was_evicted) && (*pod)["status"]["phase"].text() == "Succeeded") {
    ++news.succeeded;
    if (const auto index = IndexOf(*pod)) news.completed_indexes.push_back(*index);
  } else if (was_evicted) {
    ++news.evicted;
    news.last_eviction = (*pod)["status"]["message"].text();
  } else if (was_staying) {
    ++news.failed;
    news.last_failure = fmt::format("pod {} failed: {}", name, (*pod)["status"]["message"].text());
    news.timed_out |= (*pod)["status"]["reason"].text() == "DeadlineExceeded";
  }
}

BroodKeeper::BroodKeeper(Store& store, const Brood& brood, const Value& owner, const OwnerSpec& spec, Time now)
    : store_(store),
      brood_(brood),
      owner_(owner),
      spec_(spec),
      now_(now),
      template_hash_(fmt::format("{:016x}", StableHash(ToJson(PodTemplate(owner, spec))))) {}

void BroodKeeper::Dismiss(const std::string& name, std::string_view reason) {
  dismissed_.insert(name);
  if (auto pod = store_.Get({"Pod", brood_.owner.ns, name})) DismissPod(store_, std::move(*pod), now_, reason);
}

void BroodKeeper::DismissOutdated(bool running_too) {
  for (const auto& [name, pod] : brood_.pods) {
    if (!pod.leaving && pod.template_hash != template_hash_ && (running_too || !pod.running)) Dismiss(name, "Replaced");
  }
}

void BroodKeeper::DismissBeyond(std::int64_t wanted, std::string_view reason) {
  if (std::ssize(brood_.pods) <= wanted) return;
  std::vector<std::tuple<bool, size_t, std::string>> staying;  // The first are kept: running, and with low numbers.
  for (const auto& [name, pod] : brood_.pods) {
    if (!pod.leaving && !dismissed_.contains(name)) staying.emplace_back(!pod.running, name.size(), name);
  }
  std::ranges::sort(staying);
  for (auto i = wanted; i < std::ssize(staying); ++i) Dismiss(std::get<std::string>(staying[i]), reason);
}

void BroodKeeper::CreateMissing(Progress progress, std::int64_t first_number) {
  for (const auto& [name, pod] : brood_.pods) {
    // Replacements that came one by one would start one by one.
    if (spec_.gang && pod.running && (pod.leaving || dismissed_.contains(name))) return;
    if (!pod.running && dismissed_.contains(name)) continue;
    ++progress.active;
    if (pod.index) progress.taken_indexes.insert(*pod.index);
  }
  PodMaker maker(owner_, spec_, std::move(progress), first_number);
  const auto is_taken = [&](const std::string& name) { return store_.Get({"Pod", brood_.owner.ns, name}).has_value(); };
  while (auto pod = maker.Next(is_taken)) {
    Annotate(*pod, kTemplateAnnotation, template_hash_);
    Annotate(*pod, kAttemptAnnotation, std::to_string(owner_["status"][kEvictions].AsInt() + 1));
    if (const std::string& faults = AnnotationOf(owner_, kGpuFaultsAnnotation); GpuFaultRecord(faults).IsRecent(now_))
      Annotate(*pod, kGpuFaultsAnnotation, faults);
    pod->At("status").At("phase") = "Pending";
    store_.Put(std::move(*pod));
  }
}

}  // namespace berth
