#include "control/scheduler.h"

#include "manifest/allocation.h"

namespace berth {

Scheduler::Scheduler(Options options)
    : from_files_(options.from_files),
      gpus_need_a_queue_(options.gpus_need_a_queue),
      nodes_(options.from_files),
      roster_(std::move(options.why_not_runnable)),
      engine_(options.settings) {}

Strings Scheduler::Observe(const ObjectKey& key, const Value* object) {
  const Kind* kind = FindKind(key.kind);
  if (kind == nullptr) return {};
  if (kind->role == Kind::Role::kNode) return ObserveNodes(key, object);
  if (kind->role == Kind::Role::kSetting) {
    catalog_.Set(key, object);
    policy_changed_ = true;
  } else if (key.kind == "Pod") {
    ObservePod(key, object);
  }
  return {};
}

Strings Scheduler::ObserveNodes(const ObjectKey& key, const Value* object) {
  Strings gone;
  for (const std::string& name : nodes_.Set(key, object)) {
    const NodeState* known = engine_.fleet().Find(name);
    if (auto node = nodes_.Find(name)) {
      if (known == nullptr || *known->node != *node) engine_.SetNode(std::move(*node));
    } else if (known != nullptr) {
      engine_.RemoveNode(name);
      gone.push_back(name);
    }
  }
  return gone;
}

void Scheduler::ObservePod(const ObjectKey& key, const Value* pod) {
  const std::string id = PodId(key);
  if (pod == nullptr) {
    engine_.Release(id);
    roster_.Remove(id);
  } else if (HasFinished(*pod)) {
    engine_.Release(id, RanItsCourse(*pod) ? Engine::Ending::kRanItsCourse : Engine::Ending::kCutShort,
                    ParseTime((*pod)["status"]["endTime"].text()).value_or(kFarFuture));
    (*pod)["status"]["phase"].text() == "Succeeded" ? roster_.SetSucceeded(*pod) : roster_.Remove(id);
  } else if (auto allocation = ReadAllocation(*pod); allocation && !from_files_) {
    Adopt(*pod, std::move(allocation));
  } else if (from_files_ && !(*pod)["spec"]["nodeName"].text().empty()) {
    // The files may change queues or nodes under a running pod, to see what would follow. So its charges are worked
    // out anew from its spec, and only its cards are taken from the annotation.
    Adopt(*pod, std::nullopt);
  } else {
    engine_.Release(id);  // If it is back from an eviction.
    roster_.SetWaiting(*pod, now_);
  }
}

void Scheduler::Adopt(const Value& pod, std::optional<Allocation> allocation) {
  FlushPolicy();
  FoundPod found{.id = PodId(KeyOf(pod)), .leaving = IsLeaving(pod), .allocation = std::move(allocation)};
  if (!found.allocation || engine_.AllocationOf(found.id) == nullptr) {
    found.of = WorkloadOfPod(pod, catalog_, now_);
    found.demand = std::exchange(found.of.pod_sets, {}).front().demand;
    found.started = ParseTime(pod["status"]["startTime"].text()).value_or(found.of.since);
    found.node = pod["spec"]["nodeName"].text();
    found.cards = ParseNumberList(AnnotationOf(pod, kGpusAnnotation)).value_or(std::vector<int>{});
  }
  engine_.Adopt(std::move(found));
  roster_.SetPlaced(pod);
}

void Scheduler::FlushPolicy() {
  if (!std::exchange(policy_changed_, false)) return;
  Policy policy = catalog_.policy();
  policy.gpus_need_a_queue = gpus_need_a_queue_;
  engine_.SetPolicy(std::move(policy));
  roster_.TouchAll();
}

const Engine& Scheduler::engine() {
  FlushPolicy();
  roster_.Flush(catalog_, engine_);
  return engine_;
}

Plan Scheduler::Decide(Engine::Waits waits) {
  engine();
  Plan plan = engine_.Decide(waits);
  for (const auto& [pod, allocation] : plan.starts) roster_.MarkPlaced(pod);
  return plan;
}

std::string Scheduler::QueueOf(const ObjectKey& pod) {
  if (const Allocation* held = engine().AllocationOf(PodId(pod))) return held->queue;
  const std::string* workload = roster_.WorkloadOf(PodId(pod));
  const ClusterQueue* queue = workload != nullptr ? engine_.QueueOf(*workload) : nullptr;
  return queue != nullptr ? queue->name : "";
}

const std::string* Scheduler::WaitingWorkloadOf(const ObjectKey& pod) {
  return engine().AllocationOf(PodId(pod)) != nullptr ? nullptr : roster_.WorkloadOf(PodId(pod));
}

std::optional<Wait> Scheduler::Explain(const ObjectKey& pod) {
  const std::string* workload = WaitingWorkloadOf(pod);
  return workload == nullptr ? std::nullopt : engine_.Explain(*workload);
}

std::optional<Advice> Scheduler::Advise(const ObjectKey& pod) {
  const std::string* workload = WaitingWorkloadOf(pod);
  return workload == nullptr ? std::nullopt : engine_.Advise(*workload);
}

}  // namespace berth
