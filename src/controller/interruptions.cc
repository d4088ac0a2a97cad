#include "controller/interruptions.h"

#include <algorithm>

#include "api/allocation.h"
#include "base/log.h"
#include "controller/disruption_marks.h"

namespace berth::controller {
namespace {

// How long to wait, after a pod fails, for its agent to report a GPU fault as the cause.
constexpr Seconds kFaultDelay(3);
// Delay before suspending a Job. Its controller reacts at once, and must first have seen the pod's finalizer removed.
constexpr Duration kCacheDelay(300);

// Detects a pod that failed because its node rebooted before being marked lost, or lacked its device plugin.
std::optional<manifest::Disruption> FindNodeRestart(const Value& pod) {
  const auto vanished = [](const Value& container) {
    const Value& end = container["state"]["terminated"];
    return end["reason"].text() == "Unknown" && end["exitCode"].AsInt() == 255;
  };
  const std::string& node = pod["spec"]["nodeName"].text();
  if (pod["status"]["reason"].text() == "UnexpectedAdmissionError")
    return {{kNodeLost, fmt::format("node {} could not give pod {} its devices", node, KeyOf(pod).name)}};
  if (std::ranges::none_of(pod["status"]["containerStatuses"].items(), vanished)) return std::nullopt;
  return {{kNodeLost, fmt::format("node {} has restarted", node)}};
}

// Takes the pod's DisruptionTarget condition.
manifest::Disruption ReadDisruption(const Value& pod, const Value& condition) {
  const std::string& reason = condition["reason"].text();
  const std::string& node = pod["spec"]["nodeName"].text();
  if (pod["status"]["reason"].text() == "Evicted")
    return {kNodeDrain,
            fmt::format("node {} evicted pod {}: {}", node, KeyOf(pod).name, Trim(pod["status"]["message"].text()))};
  const bool is_lost = reason == "DeletionByTaintManager" || reason == "DeletionByPodGC";
  const char* what = reason == "EvictionByEvictionAPI"  ? "was evicted from"
                     : reason == "TerminationByKubelet" ? "was ended by the kubelet of"
                                                        : "was removed from";
  return {is_lost                             ? kNodeLost
          : reason == "PreemptionByScheduler" ? kPreempted
                                              : kNodeDrain,
          fmt::format("pod {} {} node {}", KeyOf(pod).name, what, node)};
}

}  // namespace

void Interruptions::Observe(const ObjectKey& key, const Value* pod) {
  if (pod == nullptr) return static_cast<void>(seen_.erase(scheduler::PodId(key)));
  const bool failed = (*pod)["status"]["phase"].text() == "Failed";
  const Value* disruption = HasFinished(*pod) || IsBeingDeleted(*pod) ? FindCondition(*pod, kDisrupted) : nullptr;
  if ((!failed && disruption == nullptr) || !HasAllocation(*pod) || (*pod)["spec"]["schedulerName"].text() != kBerth)
    return;
  if (std::exchange(seen_[scheduler::PodId(key)], UidOf(*pod)) == UidOf(*pod)) return;
  DisruptedPod disrupted{
      .id = scheduler::PodId(key),
      .uid = UidOf(*pod),
      .owner = Owners::IdOfOwnerOf(*pod),
      .node = (*pod)["spec"]["nodeName"].text(),
      .attempt = static_cast<int>((*pod)["metadata"]["annotations"][kAttemptAnnotation].AsInt()),
      .cause = disruption != nullptr ? ReadDisruption(*pod, *disruption) : FindNodeRestart(*pod),
      .may_recur = Contains({"Evicted", "UnexpectedAdmissionError"}, (*pod)["status"]["reason"].text()),
      .may_count = !(*pod)["metadata"]["finalizers"].items().empty()};
  if (disrupted.owner.empty()) return;
  disrupted.cards = ReadAllocation(*pod).value_or(Allocation{}).cards;
  disrupted.since = ParseTime(ConditionOf(*pod, "PodScheduled")["lastTransitionTime"].text()).value_or(Time());
  disrupted.diagnosis_due = Uptime() + (disrupted.cards.empty() ? Seconds(0) : kFaultDelay);
  if (const OwnerInfo* owner = owners_.Top(disrupted.owner);
      HasSucceeded(*pod) && disrupted.may_count && owner != nullptr &&
      (owner->spec.gang || parts_.jobs.IsJudged(disrupted.owner))) {
    Uncount(disrupted);
    disrupted.not_before = Uptime() + kCacheDelay;
  }
  parts_.jobs.NotePendingDiagnosis(disrupted.owner, true);
  disrupted_pods_.push_back(std::move(disrupted));
}

std::optional<manifest::Disruption> Interruptions::ClassifyFailure(const DisruptedPod& disrupted) {
  const engine::NodeState* state = parts_.scheduler.fleet().Find(disrupted.node);
  if (disrupted.cause || state == nullptr) return disrupted.cause;
  const Node& node = *state->node;
  for (const HeldCard& held : disrupted.cards) {
    const auto card = std::ranges::find(node.cards, held.uuid, &Card::uuid);
    if (card == node.cards.end() || card->FaultIn(held.portion).empty()) continue;
    const std::string blame = evictor_.RecordGpuFault(disrupted.owner, NameFailure(*card, held.portion),
                                                      disrupted.since, std::ssize(disrupted.cards));
    if (!blame.empty()) return std::nullopt;
    return {{kGpuFault, fmt::format("GPU {} of {} has failed: {}", card - node.cards.begin(), node.name,
                                    card->FaultIn(held.portion))}};
  }
  if (node.departure.empty()) return std::nullopt;
  return {{node.lost ? kNodeLost : kNodeDrain, fmt::format("node {} {}", node.name, node.departure)}};
}

void Interruptions::Uncount(const DisruptedPod& disrupted) const {
  parts_.api.Send(Uncounting(disrupted.id, disrupted.uid), [](const kube::ApiReply& /*reply*/) {});
}

void Interruptions::Interrupt(const DisruptedPod& disrupted, const manifest::Disruption& cause) {
  const OwnerInfo* owner = owners_.Top(disrupted.owner);
  if (owner == nullptr || owners_.Suspender(*owner).attempt != disrupted.attempt ||
      !workloads::RestartsWhole(owner->key.kind))
    return;
  const PodRecord* record = parts_.pod_cache.Find(disrupted.id);
  if (record != nullptr && record->uid != disrupted.uid) record = nullptr;
  const auto& gangs = parts_.pod_cache.gangs();
  const auto gang = record != nullptr ? gangs.find(record->gang) : gangs.end();
  const bool needs_it = gang != gangs.end() && std::ssize(gang->second.staying) < gang->second.size;
  if (!needs_it && !owner->spec.gang && !parts_.jobs.IsJudged(disrupted.owner)) return;
  if (disrupted.may_count) Uncount(disrupted);
  parts_.jobs.Suspend(disrupted.owner, owner->key.ns, cause, disrupted.may_recur, disrupted.node);
  const std::set<std::string> rest = needs_it ? gang->second.staying : std::set<std::string>{};
  for (const std::string& id : rest) evictor_.Stop(id, cause, false);
}

void Interruptions::Step() {
  const bool acts = !parts_.scheduler.catalog().ignores_queues();
  std::erase_if(disrupted_pods_, [&](const DisruptedPod& disrupted) {
    if (Uptime() < disrupted.not_before) return false;
    const auto cause = acts ? ClassifyFailure(disrupted) : std::nullopt;
    if (!cause && disrupted.may_count) parts_.jobs.NoteFailure(disrupted.owner, disrupted.attempt, disrupted.node);
    if (!cause && Uptime() < disrupted.diagnosis_due) return false;
    if (cause) Interrupt(disrupted, *cause);
    parts_.jobs.NotePendingDiagnosis(disrupted.owner, false);
    return true;
  });
  if (!acts || Uptime() < next_dead_node_check_) return;
  next_dead_node_check_ = Uptime() + Seconds(1);
  ClearDeadNodes();
}

void Interruptions::ClearDeadNodes() {
  constexpr Seconds kTryAgainAfter(10);
  const engine::Fleet& fleet = parts_.scheduler.fleet();
  const auto before = std::exchange(lost_since_, {});
  for (const engine::NodeId id : fleet.nodes_with_issues()) {
    const Node& node = *fleet.at(id).node;
    if (node.lost) lost_since_[node.name] = before.contains(node.name) ? before.at(node.name) : Uptime();
  }
  std::erase_if(forced_at_, [&](const auto& entry) { return entry.second + kTryAgainAfter <= Uptime(); });
  if (lost_since_.empty()) return;
  for (const auto& [id, record] : parts_.pod_cache.pods()) {
    const auto since = lost_since_.find(record.node);
    if (since == lost_since_.end() || !record.ours || (record.stage == PodRecord::Stage::kEnded && !record.terminating))
      continue;
    // The engine skips terminating pods, as a Job's are while its failure is being judged, so suspend the Job here.
    if (record.terminating && record.stage == PodRecord::Stage::kBound && parts_.jobs.IsJudged(record.owner_uid))
      parts_.jobs.Suspend(record.owner_uid, scheduler::PodKey(id).ns,
                          {kNodeLost, fmt::format("node {} {}", record.node, fleet.Find(record.node)->node->departure)},
                          false);
    if (Uptime() >= since->second + dead_node_timeout_ && forced_at_.emplace(record.uid, Uptime()).second)
      DeleteByForce(id, record);
  }
}

// Mimics pod GC after a Node's deletion: a Job waits for phase Failed, and may ignore a pod with DisruptionTarget.
void Interruptions::DeleteByForce(const std::string& id, const PodRecord& record) {
  const ObjectKey key = scheduler::PodKey(id);
  const std::string why =
      fmt::format("its node {} has been lost for {}", record.node, FormatDuration(dead_node_timeout_));
  LogWarning(fmt::format("deleting pod {} by force: {}", id, why));
  parts_.events.Post(key, record.uid, Events::kWarning, kNodeLost, why + ", so it is deleted by force");
  Value patch = Value::Map({{"metadata", Value::Map({{"uid", record.uid}})}});
  SetCondition(patch, kDisrupted, true, "DeletionByPodGC", why);
  patch.At("status").At("phase") = "Failed";
  parts_.api.Send(kube::Patching(kube::PathOf(key, "status"), patch, kube::kStrategicPatch),
                  [this, key, uid = record.uid](const kube::ApiReply& /*reply*/) {
                    parts_.api.Send(kube::Deleting(key, uid, 0), [](const kube::ApiReply& reply) {
                      if (!reply.ok() && reply.status != 404) LogWarning("that failed: " + reply.error);
                    });
                  });
}

}  // namespace berth::controller
