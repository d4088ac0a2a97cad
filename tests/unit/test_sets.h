// As much of the controllers of JobSet and PyTorchJob as the fault runs need. Each JobSet has two roles of one pod, and
// makes the second once the first runs. Each PyTorchJob is elastic: a master, one required worker and one spare.
#pragma once

#include "unit/test_kubernetes.h"
#include "workloads/sets.h"

namespace berth::testing {

// Turns one of the story's Jobs into such a set.
inline Value MakeSet(const Value& job, bool is_elastic) {
  const Value& pod = job["spec"]["template"];
  Value set = MakeObject(is_elastic ? "PyTorchJob" : "JobSet", KeyOf(job).name,
                         is_elastic ? "apiVersion: kubeflow.org/v1, spec: {elasticPolicy: {minReplicas: 1}, "
                                      "pytorchReplicaSpecs: {Master: {}, Worker: {replicas: 2}}}"
                                    : "apiVersion: jobset.x-k8s.io/v1alpha2, spec: {replicatedJobs: [{name: first}, "
                                      "{name: second, dependsOn: [{name: first, status: Ready}]}]}");
  set.At("metadata").At("labels") = job["metadata"]["labels"];
  for (Value& role : set.At("spec").At(is_elastic ? "pytorchReplicaSpecs" : "replicatedJobs").items())
    (is_elastic ? role : role.At("template").At("spec")).At("template") = pod;
  return set;
}

class TestSetController {
 public:
  TestSetController(FaultStory& story, FaultyApi& api) : story_(story), api_(api) {}

  void Step() {
    if (seen_ == api_.revision() || story_.GoesWrong(40)) return;
    seen_ = api_.revision();
    std::map<ObjectKey, std::vector<Value>> pods;
    for (const Value* pod : api_.All("Pod")) {
      if (OwnerOf(*pod)->kind != "Job") pods[*OwnerOf(*pod)].push_back(*pod);
    }
    for (const char* kind : {"JobSet", "PyTorchJob"}) {
      for (const Value* set : api_.All(kind)) {
        if (HasFinished(*set)) continue;
        Reconcile(*set, pods[KeyOf(*set)]);
        pods.erase(KeyOf(*set));
      }
    }
    for (const auto& [set, orphans] : pods) Delete(orphans);
  }

 private:
  void Delete(const std::vector<Value>& pods) {
    for (const Value& pod : pods) {
      if (!IsBeingDeleted(pod)) api_.DeletePod(pod);
    }
  }

  void Reconcile(Value set, const std::vector<Value>& pods) {
    const FaultStory::Task& task = story_.tasks.at(KeyOf(set).name);
    const bool is_suspended = workloads::SuspendFlagOf(set).IsTrue();
    SetCondition(set, "Suspended", is_suspended);
    if (task.done >= task.pods) SetCondition(set, "Succeeded", true);
    api_.Put(set);
    if (is_suspended || HasFinished(set)) return Delete(pods);
    Findings ignored;
    const workloads::SetSpec spec = workloads::ReadSet(Field(set, ignored));
    std::set<std::string> present;
    bool has_running_pod = false;
    for (const Value& pod : pods) {
      present.insert(workloads::PlaceInSet(pod, spec));
      has_running_pod |= pod["status"]["phase"].text() == "Running";
      if (HasFinished(pod)) Delete({pod});
    }
    for (size_t role = 0; role < spec.roles.size(); ++role) {
      for (std::int64_t index = 0; index < spec.roles[role].pods; ++index) {
        Value pod = workloads::PodOfRole(set, spec, role, 0, 0, index);
        if (present.contains(workloads::PlaceInSet(pod, spec)) ||
            (spec.roles[role].name == "second" && !has_running_pod))
          continue;
        pod.At("metadata").At("name") = fmt::format("{}-{}", KeyOf(pod).name, api_.revision());
        SetLabel(pod, kJobLabel, KeyOf(set).name);
        api_.Put(std::move(pod));
      }
    }
  }

  FaultStory& story_;
  FaultyApi& api_;
  std::int64_t seen_ = 0;
};

}  // namespace berth::testing
