#include "scheduler/scheduler.h"

#include <cmath>

#include "api/allocation.h"
#include "scheduler/found_pods.h"
#include "scheduler/prices.h"
#include "scheme/kinds.h"

namespace berth::scheduler {

Scheduler::Scheduler(Options options)
    : origin_(options.origin),
      gpus_need_a_queue_(options.gpus_need_a_queue && !options.ignores_queues),
      sets_stop_whole_(options.sets_stop_whole),
      hides_other_namespaces_(options.settings.hide_other_namespaces),
      catalog_(options.ignores_queues, std::move(options.find_submitter)),
      storage_(origin_ == Origin::kSnapshot || origin_ == Origin::kKubernetes),
      claims_(devices_, catalog_, origin_ == Origin::kKubernetes),
      nodes_({origin_ != Origin::kServer, origin_ == Origin::kSnapshot || origin_ == Origin::kKubernetes,
              origin_ != Origin::kServer && options.values}),
      builder_(catalog_, storage_, claims_, std::move(options.why_not_runnable), options.sets_stop_whole),
      engine_(options.settings),
      inventory_([origin = origin_, why = std::move(options.why_no_groups)](const std::string& cloud) -> std::string {
        if (origin == Origin::kKubernetes && cloud == "simulated")
          return "simulated nodes cannot join a cluster; use `berth serve --simulate`";
        return origin == Origin::kServer && cloud != "simulated" ? "`berth serve` cannot create cloud machines" : why;
      }) {
  if (options.values) SetValues(*options.values);
}

void Scheduler::SetTime(Time now) {
  engine_.SetTime(now_ = now);
  while (!maintenance_changes_.empty() && maintenance_changes_.begin()->first <= now) {
    Refresh({maintenance_changes_.extract(maintenance_changes_.begin()).value().second});
    is_decision_due_ = true;
  }
}

Time Scheduler::next_wake() const {
  if (builder_.has_spares_due() || is_decision_due_) return now_;
  return std::min(engine_.next_wake(), maintenance_changes_.empty() ? kFarFuture : maintenance_changes_.begin()->first);
}

void Scheduler::SetValues(const Source& values) {
  inventory_.ForgetTemplates();
  Refresh(nodes_.SetValues(values));
}

void Scheduler::ObserveDevices(const ObjectKey& key, const Value* object) {
  if (key.kind == "ResourceClaim") return claims_.SetClaim(key, object);
  if (const auto changed = devices_.Set(key, object)) return static_cast<void>(Refresh(*changed));
  Strings all;
  for (const engine::NodeState* state : engine_.fleet().nodes()) all.push_back(state->node->name);
  Refresh(all);
  inventory_.ForgetTemplates();
}

Strings Scheduler::Observe(const ObjectKey& key, const Value* object) {
  if (key.kind != "Pod" && origin_ != Origin::kServer) ObserveDevices(key, object);
  if (key.kind == "Job") sweeps_.Observe(key, object);
  if (key.kind == "NodeGroup") return Refresh(inventory_.SetGroup(key.name, object));
  if (key.kind == "GpuMachine" && (origin_ == Origin::kFiles || origin_ == Origin::kSnapshot))
    return Refresh(object != nullptr ? inventory_.SetMachine(manifest::ReadGpuMachine(*object))
                                     : inventory_.EraseMachine(key.name));
  if (key.kind == "SimulatedNode" || (key.kind == "Node" && origin_ != Origin::kServer))
    inventory_.SetNode(key.name, object);
  if (key.kind == "Namespace" && key.name == "kube-system" && object != nullptr) inventory_.owner = UidOf(*object);
  if (key.kind == "ConfigMap" || (key.kind == "DaemonSet" && daemons_.Set(key, object))) inventory_.ForgetTemplates();
  if (key.kind == "CSINode" || key.kind == "ConfigMap") return Refresh(nodes_.Set(key, object));
  if (manifest::IsStorageKind(key.kind)) {
    storage_.Set(key, object);
    builder_.TouchClaimants();
  }
  const scheme::Kind* kind = scheme::FindKind(key.kind);
  if (kind == nullptr) return {};
  if (kind->role == scheme::Kind::Role::kNode) return Refresh(nodes_.Set(key, object));
  if (key.kind == "PodGroup") {
    catalog_.Set(key, object);
    builder_.TouchPodGroup(key);
  } else if (kind->role == scheme::Kind::Role::kSetting) {
    catalog_.Set(key, object);
    policy_changed_ = true;
  } else if (key.kind == "Pod" && object != nullptr) {
    ObservePod(workloads::PodInfo(*object));
  } else if (key.kind == "Pod") {
    ForgetPod(PodId(key));
  }
  return {};
}

Strings Scheduler::Refresh(const Strings& nodes) {
  Strings gone;
  for (const std::string& name : nodes) {
    for (PodOnCards& foreign_pod : nodes_.ForeignPodsOf(name)) {
      const auto pod = unchosen_.find(foreign_pod.pod);
      const Allocation* held =
          pod != unchosen_.end() && pod->second == foreign_pod.uid ? engine_.AllocationOf(foreign_pod.pod) : nullptr;
      if (held != nullptr && held->node == name) engine_.SetCards(foreign_pod.pod, std::move(foreign_pod.cards));
    }
    const engine::NodeState* known = engine_.fleet().Find(name);
    if (auto node = nodes_.Find(name, known)) {
      inventory_.Mark(*node);
      devices_.Attach(*node);
      if (const Time next = NoteMaintenance(*node, now_); next != kFarFuture) maintenance_changes_.emplace(next, name);
      node->gpu_price = std::fmax(PriceOf(inventory_, *node), 0);
      if (known != nullptr && *known->node == *node) continue;
      engine_.SetNode(std::move(*node));
      builder_.TouchClaimants();
    } else if (known != nullptr) {
      engine_.RemoveNode(name);
      gone.push_back(name);
    }
  }
  return gone;
}

void Scheduler::ForgetPod(const std::string& id) {
  unchosen_.erase(id);
  drainable_pods_.erase(id);
  engine_.Release(id);
  claims_.Remove(id);
  builder_.Remove(id);
}

void Scheduler::ObservePod(workloads::PodInfo pod) {
  const std::string id = PodId(pod.key);
  const Value& object = pod.object;
  unchosen_.erase(id);
  drainable_pods_.erase(id);
  if (HasFinished(object)) {
    engine_.Release(id,
                    EndedOnItsOwn(object) ? engine::Engine::Ending::kEndedOnItsOwn : engine::Engine::Ending::kCutShort,
                    ParseTime(object["status"]["endTime"].text()).value_or(kFarFuture));
    claims_.Remove(id);
    if (object["status"]["phase"].text() == "Succeeded") {
      builder_.SetSucceeded(pod);
    } else {
      builder_.Remove(id);
    }
  } else if (origin_ == Origin::kServer ? HasAllocation(object) : !object["spec"]["nodeName"].text().empty()) {
    // Files may change queues or nodes under a running pod, to see what would follow. So there its charges are worked
    // out anew from its spec, and only its cards are taken from the annotation.
    if (origin_ != Origin::kServer && !manifest::KeepsNode(object)) drainable_pods_.insert(id);
    Adopt(std::move(pod),
          origin_ == Origin::kServer || origin_ == Origin::kKubernetes ? ReadAllocation(object) : std::nullopt);
  } else {
    engine_.Release(id);  // In case the pod is pending again after an eviction.
    claims_.SetWaiting(pod);
    builder_.SetWaiting(std::move(pod), now_);
  }
}

void Scheduler::Hold(workloads::PodInfo pod, Wait wait) {
  engine_.Release(PodId(pod.key));
  claims_.SetWaiting(pod);
  builder_.SetWaiting(std::move(pod), now_, std::move(wait));
}

void Scheduler::Adopt(workloads::PodInfo info, std::optional<Allocation> allocation) {
  FlushPolicy();
  const Value& pod = info.object;
  manifest::PodSpec& spec = info.spec;
  const bool on_kubernetes = origin_ == Origin::kKubernetes;
  const bool in_a_cluster = on_kubernetes || origin_ == Origin::kSnapshot;
  FoundPod found{.id = PodId(info.key), .leaving = info.is_leaving, .allocation = std::move(allocation)};
  if (on_kubernetes) found.ends_by = ParseTime(pod["metadata"]["deletionTimestamp"].text());
  if (in_a_cluster) manifest::ApplyResizes(pod, spec);
  Demand claimed;
  claims_.AddToRunning(info, claimed, engine_.fleet());
  // Another scheduler's pod that has nothing to do with GPUs or queues is counted, and never evicted.
  found.outside_queues =
      in_a_cluster && !HasAllocation(pod) && spec.queue.empty() && !manifest::WantsGpus(spec) && !claimed.WantsGpus();
  // Detach such a pod from its Job and pod group, so that their other pods can still be evicted.
  if (found.outside_queues &&
      (!EvictionGroupOf(info.membership).empty() || NameWorkloadOf(pod, info.membership).id != found.id))
    info.membership = {.arrival = info.membership.arrival, .time_limit_seconds = info.membership.time_limit_seconds};
  if (found.outside_queues) spec.priority = kMaxInt32;
  spec.refuses_moves |= in_a_cluster && !HasAllocation(pod);
  if (on_kubernetes) ReviseAllocation(spec, found.allocation);
  if (origin_ != Origin::kServer && manifest::WantsGpus(spec) &&
      (!found.allocation || found.allocation->cards.empty())) {
    (found.allocation ? found.allocation->cards : found.held) = StatedCards(pod, nodes_);
    unchosen_[found.id] = UidOf(pod);
  }
  const Allocation* known = engine_.AllocationOf(found.id);
  if (!found.allocation || known == nullptr || *known != *found.allocation) {
    found.of = WorkloadOfPod(info, catalog_, now_);
    if (sets_stop_whole_) found.of.eviction_group = EvictionGroupOf(info.membership);
    found.of.foreign = found.outside_queues || catalog_.ignores_queues() ||
                       (on_kubernetes && pod["spec"]["schedulerName"].text() != kBerth);
    const std::string& scheduler = pod["spec"]["schedulerName"].text();
    found.of.unmanaged =
        found.outside_queues || (origin_ != Origin::kServer && !scheduler.empty() && scheduler != kBerth);
    found.demand = std::exchange(found.of.pod_sets, {}).front().demand;
    claims_.AddToRunning(info, *found.demand, engine_.fleet());
    found.started = ParseTime(pod["status"]["startTime"].text()).value_or(found.of.since);
    found.node = pod["spec"]["nodeName"].text();
    found.cards = ParseNumberList(AnnotationOf(pod, kGpusAnnotation)).value_or(std::vector<int>{});
  } else if (origin_ == Origin::kServer && info.membership.pod_group.empty()) {
    engine_.SetLimit(found.id, SchedulingInfoOf(info, now_).limit);
  }
  engine_.Adopt(std::move(found));
  claims_.SetHeld(info, *engine_.AllocationOf(PodId(info.key)), HasAllocation(pod));
  builder_.SetPlaced(std::move(info));
}

void Scheduler::AssumeVolume(const std::string& ns, const manifest::VolumeChoice& choice, const std::string& node) {
  storage_.Assume(ns, choice, node);
  builder_.TouchClaimants();
}

void Scheduler::ForgetRefusedVolumes() {
  if (storage_.ForgetRefusals()) builder_.TouchClaimants();
}

Workload Scheduler::WorkloadOfNewPod(const workloads::PodInfo& pod) {
  Workload workload = WorkloadOfPod(pod, catalog_, now_);
  workload.blocked = claims_.AddToNew(pod, true, workload.pod_sets.front().demand, engine_.fleet());
  return workload;
}

std::optional<Wait> Scheduler::WhyHopeless(const std::vector<workloads::GangRole>& roles) {
  FlushPolicy();
  FlushSupply();
  std::optional<Workload> gang;
  for (const auto& [pod, count] : roles) {
    if (count == 0) continue;
    const workloads::PodInfo info(pod);
    if (std::string why = catalog_.Resolve(info.spec, info.key.ns).invalid; !why.empty())
      return Wait{Reason::kInvalid, why};
    Workload alone = WorkloadOfNewPod(info);
    if (alone.blocked) return alone.blocked->reason == Reason::kInvalid ? alone.blocked : std::nullopt;
    alone.pod_sets.front().pods.resize(count);
    if (gang) {
      gang->pod_sets.push_back(std::move(alone.pod_sets.front()));
    } else {
      gang = std::move(alone);
    }
  }
  return gang ? engine_.WhyHopeless(std::move(*gang)) : std::nullopt;
}

Strings Scheduler::NoticesFor(const Value& pod) {
  FlushPolicy();
  if (engine_.policy().cluster_queues.empty() && engine_.policy().usage_limits.empty()) return {};
  return engine_.NoticesFor(WorkloadOfNewPod(workloads::PodInfo(pod)));
}

engine::Availability Scheduler::FindVacancy(const Value& pod) {
  const workloads::PodInfo info(pod);
  if (std::string why = catalog_.Resolve(info.spec, info.key.ns).invalid; !why.empty())
    return {.wait = Wait{Reason::kInvalid, why}};
  return mutable_engine().FindVacancy(WorkloadOfNewPod(info));
}

void Scheduler::FlushPolicy() {
  if (!std::exchange(policy_changed_, false)) return;
  Policy policy = catalog_.policy();
  policy.gpus_need_a_queue = gpus_need_a_queue_;
  policy.hides_other_namespaces = hides_other_namespaces_;
  engine_.SetPolicy(std::move(policy));
  builder_.TouchAll();
}

void Scheduler::FlushSupply() {
  auto supply = inventory_.TakeSupply([this](Node& node) {
    nodes_.BuildTemplateNode(node);
    devices_.AttachExpected(node);
    daemons_.SubtractFrom(node);
  });
  if (supply && *supply != supply_) engine_.SetSupply(supply_ = std::move(*supply));
}

const engine::Engine& Scheduler::engine() { return mutable_engine(); }

engine::Engine& Scheduler::mutable_engine() {
  FlushPolicy();
  FlushSupply();
  for (const std::string& pod : claims_.Flush(engine_)) builder_.TouchPod(pod);
  builder_.Flush(engine_);
  return engine_;
}

engine::Plan Scheduler::Decide(engine::Engine::Waits waits) {
  engine();
  is_decision_due_ = false;
  engine::Plan plan = engine_.Decide(waits);
  if (!plan.purchases.empty()) supply_ = {};  // The engine added the purchases to its copy, so resend it.
  for (auto& [pod, allocation] : plan.starts) {
    builder_.MarkPlaced(pod);
    claims_.NoteStart(pod, allocation, engine_);
  }
  return plan;
}

std::string Scheduler::QueueOf(const ObjectKey& pod) {
  if (const Allocation* held = engine().AllocationOf(PodId(pod))) return held->queue;
  const std::string* workload = builder_.WorkloadOf(PodId(pod));
  const ClusterQueue* queue = workload != nullptr ? engine_.QueueOf(*workload) : nullptr;
  return queue != nullptr ? queue->name : "";
}

const std::string* Scheduler::WaitingWorkloadOf(const ObjectKey& pod) {
  return engine().AllocationOf(PodId(pod)) != nullptr ? nullptr : builder_.WorkloadOf(PodId(pod));
}

std::optional<Wait> Scheduler::Explain(const ObjectKey& pod) {
  const std::string* workload = WaitingWorkloadOf(pod);
  return workload == nullptr ? std::nullopt : engine_.Explain(*workload);
}

}  // namespace berth::scheduler
