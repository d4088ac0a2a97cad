#include "control/scheduler.h"

#include "manifest/allocation.h"

namespace berth {

Scheduler::Scheduler(Options options)
    : from_files_(options.from_files),
      gpus_need_a_queue_(options.gpus_need_a_queue),
      nodes_(options.from_files),
      roster_(std::move(options.why_not_runnable)) {}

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
  if (pod == nullptr || HasFinished(*pod)) {
    engine_.Release(id);
    pod != nullptr && (*pod)["status"]["phase"].text() == "Succeeded" ? roster_.SetSucceeded(*pod) : roster_.Remove(id);
  } else if (auto allocation = ReadAllocation(*pod); allocation && !from_files_) {
    engine_.Adopt(id, std::move(*allocation));
    roster_.SetPlaced(*pod);
  } else if (from_files_ && !(*pod)["spec"]["nodeName"].text().empty()) {
    AdoptFromFile(key, *pod);
    roster_.SetPlaced(*pod);
  } else {
    roster_.SetWaiting(*pod);
  }
}

// The files may change queues or nodes under a running pod, to see what would follow. So its charges are worked out
// anew from its spec, and only its cards are taken from the annotation.
void Scheduler::AdoptFromFile(const ObjectKey& key, const Value& pod) {
  FlushPolicy();
  Findings ignored;
  const ResolvedPod resolved = catalog_.Resolve(ReadPod(Field(pod, ignored)), key.ns);
  engine_.Adopt({PodId(key), key.ns, resolved.queue, pod["spec"]["nodeName"].text(), resolved.demand,
                 ParseNumberList(AnnotationOf(pod, kGpusAnnotation)).value_or(std::vector<int>{})});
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
  const auto& allocations = engine().allocations();
  if (const auto held = allocations.find(PodId(pod)); held != allocations.end()) return held->second.queue;
  const std::string* workload = roster_.WorkloadOf(PodId(pod));
  const ClusterQueue* queue = workload != nullptr ? engine_.QueueOf(*workload) : nullptr;
  return queue != nullptr ? queue->name : "";
}

std::optional<Wait> Scheduler::Explain(const ObjectKey& pod) {
  engine();
  const std::string* workload = roster_.WorkloadOf(PodId(pod));
  if (workload == nullptr || engine_.allocations().contains(PodId(pod))) return std::nullopt;
  return engine_.Explain(*workload);
}

}  // namespace berth
