#include "controller/binder.h"

#include <algorithm>

#include "api/allocation.h"
#include "base/log.h"
#include "document/json.h"
#include "kube/resources.h"
#include "manifest/core/pod_constraints.h"
#include "manifest/core/selectors.h"

namespace berth::controller {
namespace {

constexpr std::chrono::minutes kVolumePatience(10);
constexpr Seconds kBindTimeout(10);
constexpr int kMaxAttempts = 4;

bool HasNoExecute(const Node& node) { return std::ranges::count(node.taints, "NoExecute", &Taint::effect) > 0; }

}  // namespace

void Binder::Start(std::vector<std::pair<std::string, Allocation>> starts) {
  for (auto next = starts.begin(); next != starts.end();) {
    const auto bind_group = std::make_shared<BindGroup>(BindGroup{.deadline = Uptime() + kVolumePatience});
    const std::string gang = pod_cache_.Find(next->first)->gang;
    do {
      pod_cache_.NoteStart(next->first);
      bind_group->tasks.push_back({next->first, pod_cache_.Find(next->first)->uid, std::move(next->second)});
      ++next;
    } while (next != starts.end() && !gang.empty() && pod_cache_.Find(next->first)->gang == gang);
    // Volumes that were found stay claimed if a later member finds none, so that the next try gets further.
    for (Task& task : bind_group->tasks) {
      if (const Status prepared = Prepare(bind_group, task); !prepared) bind_group->failure = prepared.error().message;
    }
    bind_groups_.push_back(bind_group);
  }
  FollowUp();
}

Status Binder::Prepare(const std::shared_ptr<BindGroup>& bind_group, Task& task) {
  Unbound& kept = *pod_cache_.FindUnbound(task.id, task.uid);
  const std::shared_ptr<const Node> node = scheduler_.fleet().Find(task.allocation.node)->node;
  if (!kept.needs_preparing && !HasNoExecute(*node) && task.allocation.claims.empty()) return {};
  const Value pod = BERTH_TRY(ParseJson(kept.text));
  PatchPod(bind_group, task, pod, *node);
  if (!task.allocation.claims.empty()) kept.preparing = "its ResourceClaims are being allocated on " + node->name;
  bind_group->writes += BERTH_TRY(claim_writer_.Write(pod, task.allocation, [bind_group](const std::string& failure) {
    --bind_group->writes;
    bind_group->written_at = Uptime();
    if (!failure.empty()) bind_group->failure = failure;
  }));
  Findings ignored;
  task.claims = manifest::ReadClaims(Field(pod, ignored));
  if (!task.claims.empty()) kept.preparing = "its volumes are being bound or provisioned on " + node->name;
  const std::string ns = scheduler::PodKey(task.id).ns;
  for (const manifest::VolumeChoice& choice : BERTH_TRY(scheduler_.storage().Choose(ns, task.claims, *node)))
    ClaimVolume(bind_group, ns, choice, node->name);
  return {};
}

// The engine assumed the flavors' tolerations. Only those for NoExecute matter once the pod is on its node.
void Binder::PatchPod(const std::shared_ptr<BindGroup>& bind_group, const Task& task, const Value& pod,
                      const Node& node) {
  Findings ignored;
  const std::vector<Toleration> own = manifest::ReadTolerations(Field(pod, ignored)["spec"]["tolerations"]);
  Value patch = Value::List({Value::Map({{"op", "test"}, {"path", "/metadata/uid"}, {"value", task.uid}})});
  if (pod["spec"]["tolerations"].is_null() && HasNoExecute(node))
    patch.Append(Value::Map({{"op", "add"}, {"path", "/spec/tolerations"}, {"value", Value::List()}}));
  for (const Taint& taint : node.taints) {
    if (taint.effect != "NoExecute" || Tolerates(own, taint)) continue;
    patch.Append(Value::Map({{"op", "add"},
                             {"path", "/spec/tolerations/-"},
                             {"value", manifest::WriteToleration({taint.key, false, taint.value, taint.effect})}}));
  }
  if (!pod["spec"]["schedulingGates"].items().empty())
    patch.Append(Value::Map({{"op", "replace"}, {"path", "/spec/schedulingGates"}, {"value", Value::List()}}));
  if (patch.items().size() == 1) return;
  ++bind_group->writes;
  api_.Send(kube::Patching(kube::PathOf(scheduler::PodKey(task.id)), patch, "application/json-patch+json"),
            [bind_group](const kube::ApiReply& reply) {
              --bind_group->writes;
              if (!reply.ok()) bind_group->failure = "it could not be prepared: " + reply.error;
            });
}

void Binder::ClaimVolume(const std::shared_ptr<BindGroup>& bind_group, const std::string& ns,
                         const manifest::VolumeChoice& choice, const std::string& node) {
  Value patch = Value::Map({{"metadata", Value::Map({{"resourceVersion", choice.version}})}});
  ObjectKey key{"PersistentVolumeClaim", ns, choice.claim};
  if (choice.volume.empty()) {
    Annotate(patch, manifest::kSelectedNodeAnnotation, node);
  } else {
    patch.At("spec").At("claimRef") = Value::Map({{"apiVersion", "v1"},
                                                  {"kind", key.kind},
                                                  {"namespace", ns},
                                                  {"name", choice.claim},
                                                  {"uid", choice.claim_uid}});
    Annotate(patch, "pv.kubernetes.io/bound-by-controller", "yes");
    key = {"PersistentVolume", "", choice.volume};
  }
  scheduler_.AssumeVolume(ns, choice, node);
  ++bind_group->writes;
  api_.Send(kube::Patching(kube::PathOf(key), patch), [=, this](const kube::ApiReply& reply) {
    --bind_group->writes;
    if (reply.ok()) return;
    scheduler_.AssumeVolume(ns, choice, "");
    bind_group->failure =
        fmt::format("its claim {} could not be given a volume: {}", Quoted(choice.claim), reply.error);
  });
}

Result<bool> Binder::IsReady(BindGroup& bind_group) {
  if (bind_group.writes > 0) return false;
  if (!bind_group.failure.empty()) return Fail("{}", bind_group.failure);
  bool ready = true;
  for (const Task& task : bind_group.tasks) {
    const engine::NodeState* state = scheduler_.fleet().Find(task.allocation.node);
    if (state == nullptr) return Fail("node {} has gone", task.allocation.node);
    if (pod_cache_.FindUnbound(task.id, task.uid) == nullptr) return Fail("another pod of its gang has gone");
    ready &= BERTH_TRY(scheduler_.storage().AreBound(scheduler::PodKey(task.id).ns, task.claims, *state->node));
    if (!task.allocation.claims.empty())
      ready &= BERTH_TRY(claim_writer_.IsConfirmed(task.uid, task.allocation, Uptime() - bind_group.written_at));
  }
  if (!ready && Uptime() > bind_group.deadline)
    return Fail("its volumes were not ready within {}", FormatDuration(kVolumePatience));
  return ready ? AreAgentsReady(bind_group) : false;
}

// Agents are asked last, so that their acknowledgements are still fresh at bind time.
Result<bool> Binder::AreAgentsReady(BindGroup& bind_group) {
  const bool announced = std::exchange(bind_group.announced, true);
  bool ready = true;
  for (const Task& task : bind_group.tasks) {
    if (task.allocation.cards.empty()) continue;
    if (!announced) {
      Unbound& kept = *pod_cache_.FindUnbound(task.id, task.uid);
      prebinder_.Announce(task.id, task.uid, task.allocation, kept.refusals);
      kept.preparing = "its GPUs are being made ready on " + task.allocation.node;
    }
    ready &= BERTH_TRY(prebinder_.IsPrepared(task.id));
  }
  return ready;
}

void Binder::FollowUp() {
  std::erase_if(bind_groups_, [&](const std::shared_ptr<BindGroup>& bind_group) {
    const Result<bool> ready = IsReady(*bind_group);
    if (ready == false) return false;
    for (Task& task : bind_group->tasks) {
      if (ready) {
        Bind(std::move(task));
      } else {
        SendBack(task, Reason::kHeld, ready.error().message);
      }
    }
    return true;
  });
}

bool Binder::Cancel(const std::string& id) {
  for (const auto& bind_group : bind_groups_) {
    if (std::ranges::count(bind_group->tasks, id, &Task::id) == 0) continue;
    bind_group->failure = "it was preempted before it was bound";
    return true;
  }
  return false;
}

void Binder::Bind(Task task) {
  if (pod_cache_.FindUnbound(task.id, task.uid) == nullptr) return;
  const ObjectKey key = scheduler::PodKey(task.id);
  Value binding = Value::Map({{"apiVersion", "v1"},
                              {"kind", "Binding"},
                              {"metadata", Value::Map({{"name", key.name}, {"uid", task.uid}})},
                              {"target", Value::Map({{"kind", "Node"}, {"name", task.allocation.node}})}});
  WriteAllocation(binding, task.allocation);
  Annotate(binding, kAttemptAnnotation, std::to_string(pod_cache_.Find(task.id)->attempt));
  if (const auto& top = pod_cache_.FindUnbound(task.id, task.uid)->top) workloads::RecordTop(*top, binding);
  for (const auto& [name, value] : pod_cache_.FindUnbound(task.id, task.uid)->annotations)
    Annotate(binding, name, value);
  binding.Erase("spec");
  kube::ApiCall call = kube::Writing("POST", kube::PathOf(key, "binding"), binding);
  call.timeout = kBindTimeout;
  const bool waited = !pod_cache_.FindUnbound(task.id, task.uid)->shown_reason.empty();
  api_.Send(std::move(call), [this, waited, task = std::move(task)](const kube::ApiReply& reply) mutable {
    if (reply.ok()) {
      // Without this event, the pod's latest event would still say that it is waiting.
      if (waited)
        events_.Post(scheduler::PodKey(task.id), task.uid, Events::kNormal, "Scheduled",
                     "it has node " + task.allocation.node);
      return;
    }
    const bool refused = reply.status / 100 == 4;
    if (!refused && ++task.attempts < kMaxAttempts)
      return api_.After(kube::Pause(task.attempts, Seconds(2)), [this, task] { Bind(task); });
    // The API server may still be processing a request that got no reply.
    const Duration pause = task.attempts > 0 ? kBindTimeout : Seconds(0);
    api_.After(pause, [this, task, error = reply.error] { Verify(task, error); });
  });
}

void Binder::Verify(const Task& task, const std::string& error) {
  if (pod_cache_.FindUnbound(task.id, task.uid) == nullptr) return;
  api_.Send({.path = kube::PathOf(scheduler::PodKey(task.id))}, [=, this](const kube::ApiReply& reply) {
    const auto pod = reply.Parsed();
    if (!pod && reply.status != 404) return api_.After(Seconds(1), [=, this] { Verify(task, error); });
    // If the pod is bound or gone, the pod watch will report that.
    if (!pod || UidOf(*pod) != task.uid || IsBeingDeleted(*pod) || !(*pod)["spec"]["nodeName"].text().empty()) return;
    LogWarning(fmt::format("cannot bind pod {}: {}", task.id, error));
    SendBack(task, Reason::kInvalid, "the API server refused to bind it: " + error);
  });
}

void Binder::SendBack(const Task& task, Reason reason, const std::string& why) {
  Unbound* kept = pod_cache_.FindUnbound(task.id, task.uid);
  if (kept == nullptr) return;
  const Duration pause = kube::Pause(++kept->refusals, Seconds(60));
  pod_cache_.SendBack(task.id, Wait{reason, why + "; it will be tried again"});
  api_.After(pause, [this, id = task.id, uid = task.uid] {
    if (pod_cache_.FindUnbound(id, uid) != nullptr) pod_cache_.SendBack(id, std::nullopt);
  });
}

}  // namespace berth::controller
