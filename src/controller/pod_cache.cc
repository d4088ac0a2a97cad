#include "controller/pod_cache.h"

#include <algorithm>

#include "base/event_loop.h"
#include "document/json.h"
#include "kube/resources.h"
#include "scheduler/pod_constraints_cache.h"
#include "workloads/parents.h"
#include "workloads/sweep.h"

namespace berth::controller {
namespace {

using Stage = PodRecord::Stage;

bool IsKueueGate(const Value& gate) { return gate["name"].text().starts_with("kueue.x-k8s.io/"); }

// Holds a pod whose share annotation and share resource disagree: the resource alone decides between share and card.
std::optional<Wait> WhyNotShared(const workloads::PodInfo& pod) {
  const bool wants_share = !pod.spec.gpu_request.share.whole();
  if (manifest::AsksForShares(pod.object) == wants_share) return std::nullopt;
  return Wait{Reason::kInvalid, wants_share ? "berth's webhook has not seen that it wants a share of a card; have its "
                                              "namespace opted in, and create it anew"
                                            : fmt::format("{} does not say how large a share; use the annotation {}",
                                                          kShareResource, kGpuMemoryAnnotation)};
}

bool HasGpuLimit(const Value& pod) {
  return !pod["spec"]["resourceClaims"].items().empty() ||
         std::ranges::any_of(pod["spec"]["containers"].items(), [](const Value& container) {
           return std::ranges::any_of(container["resources"]["limits"].keys(), IsGpuResource, &Value::Key::name);
         });
}

StringMap AnnotationsAtBind(const Value& owner, const Value& pod) {
  StringMap annotations = workloads::AnnotationsOfIndex(owner, workloads::IndexOf(pod).value_or(0));
  for (const char* key : {kEventAnnotation, kEventBodyAnnotation}) {
    if (!AnnotationOf(owner, key).empty()) annotations[key] = AnnotationOf(owner, key);
  }
  return annotations;
}

std::uint64_t DigestOf(const Value& pod, const PodRecord& record) {
  std::string text = record.labels + ToJson(pod["metadata"]["annotations"]) + ToJson(pod["spec"]["resources"]);
  for (const Value& container : pod["spec"]["containers"].items()) text += ToJson(container["resources"]);
  for (const Value& status : pod["status"]["containerStatuses"].items())
    text += ToJson(status["allocatedResources"]) + ToJson(status["resources"]);
  text += {static_cast<char>(record.stage), static_cast<char>(IsLeaving(pod))};
  return StableHash(text);
}

}  // namespace

const PodRecord* PodCache::Find(const std::string& id) const {
  const auto found = pods_.find(id);
  return found == pods_.end() ? nullptr : &found->second;
}

Unbound* PodCache::FindUnbound(const std::string& id, const std::string& uid) {
  const auto found = unbound_.find(id);
  return found == unbound_.end() || pods_.at(id).uid != uid ? nullptr : &found->second;
}

const std::set<std::string>& PodCache::PodsOf(const std::string& owner_uid) const {
  static const std::set<std::string> kNone;
  const auto found = by_owner_.find(owner_uid);
  return found == by_owner_.end() ? kNone : found->second;
}

void PodCache::Index(const std::string& id, const PodRecord& record, bool present) {
  const auto set = [&](std::set<std::string>& ids, bool member) {
    if (present && member) {
      ids.insert(id);
    } else {
      ids.erase(id);
    }
  };
  changes_.emplace_back(id, record.owner_uid);
  if (!record.owner_uid.empty()) {
    set(by_owner_[record.owner_uid], record.stage != Stage::kEnded);
    if (by_owner_[record.owner_uid].empty()) by_owner_.erase(record.owner_uid);
  }
  if (record.gang.empty()) return;
  GangRecord& gang = gangs_[record.gang];
  if (present) gang.size = record.gang_size;
  set(gang.unbound, record.stage <= Stage::kBinding);
  set(gang.staying, record.stays());
  if (std::ssize(gang.staying) >= gang.size) gang.whole_size = gang.size;
  if (gang.staying.empty()) gang.whole_size = 0;
  gang.lost_one &= std::ssize(gang.staying) < gang.size;
  if (gang.unbound.empty() && gang.staying.empty()) gangs_.erase(record.gang);
}

void PodCache::Remove(const std::string& id) {
  const auto entry = pods_.extract(id);
  if (entry.empty()) return;
  const PodRecord& record = entry.mapped();
  if (const auto gang = gangs_.find(record.gang); gang != gangs_.end() && record.stage <= Stage::kBinding) {
    const auto is_as_old = [&](const std::string& other) { return record.since <= pods_.at(other).since; };
    gang->second.lost_one |= record.stage == Stage::kBinding || std::ranges::any_of(gang->second.staying, is_as_old);
  }
  Index(id, record, false);
  unknown_owners_.erase(id);
  untraced_.erase(id);
  unbound_.erase(id);
  scheduler_.Observe(scheduler::PodKey(id), nullptr);
}

void PodCache::Observe(const ObjectKey& key, Value* pod) {
  const std::string id = scheduler::PodId(key);
  if (const PodRecord* known = Find(id); known != nullptr && (pod == nullptr || known->uid != UidOf(*pod))) Remove(id);
  if (pod == nullptr) return;
  const bool ours = (*pod)["spec"]["schedulerName"].text() == kBerth;
  const bool bound = !(*pod)["spec"]["nodeName"].text().empty();
  if (!bound && (!ours || IsBeingDeleted(*pod) || HasFinished(*pod))) return Remove(id);

  const auto [entry, is_new] = pods_.try_emplace(id);
  PodRecord& record = entry->second;
  if (is_new) {
    record.uid = UidOf(*pod);
    record.arrival = owners_.NoteArrival(*pod);
    record.since = ParseTime((*pod)["metadata"]["creationTimestamp"].text()).value_or(Time());
  }
  std::string owner_uid = Owners::IdOfOwnerOf(*pod);
  if (!is_new && record.owner_uid != owner_uid) Index(id, record, false);
  record.owner_uid = std::move(owner_uid);
  record.labels = scheduler::PackLabels(*pod);
  record.ours = ours;
  record.node = (*pod)["spec"]["nodeName"].text();
  if (!bound) {
    KeepUnbound(id, *pod);
    return record.stage == Stage::kWaiting ? Feed(id, record, *pod) : Index(id, record, true);
  }
  unbound_.erase(id);
  if (record.stage < Stage::kBound)
    record.since = ParseTime(ConditionOf(*pod, "PodScheduled")["lastTransitionTime"].text()).value_or(record.since);
  record.stage = HasFinished(*pod) ? Stage::kEnded : Stage::kBound;
  record.succeeded = HasSucceeded(*pod);
  record.ready = FindCondition(*pod, "Ready") != nullptr;
  record.terminating = IsBeingDeleted(*pod);
  // Kubernetes clears the DisruptionTarget condition if no deletion follows.
  if (std::exchange(record.disrupted, IsLeaving(*pod)) && !IsLeaving(*pod) && !record.evicted)
    scheduler_.mutable_engine().CancelEviction(id);
  if (!ours) RemoveAnnotation(*pod, kAllocationAnnotation);
  const std::uint64_t digest = DigestOf(*pod, record);
  if (std::exchange(record.digest, digest) != digest) {
    Feed(id, record, *pod);
  } else {
    Index(id, record, true);
  }
}

void PodCache::KeepUnbound(const std::string& id, const Value& pod) {
  const auto [entry, is_new] = unbound_.try_emplace(id);
  Unbound& kept = entry->second;
  const Value& spec = pod["spec"];
  const auto has_claim = [](const Value& volume) {
    return !volume["persistentVolumeClaim"].is_null() || !volume["ephemeral"].is_null();
  };
  kept.text = ToJson(pod);
  kept.text.shrink_to_fit();
  kept.version = pod["metadata"]["resourceVersion"].text();
  const std::vector<Value>& gates = spec["schedulingGates"].items();
  kept.gated_by_others = beside_kueue_ ? !gates.empty() : !std::ranges::all_of(gates, IsKueueGate);
  kept.needs_preparing = !gates.empty() || !pod["status"]["extendedResourceClaimStatus"].is_null() ||
                         std::ranges::any_of(spec["volumes"].items(), has_claim);
  if (!is_new) return;
  kept.seen_at = Uptime();
  const Value& condition = ConditionOf(pod, "PodScheduled");
  kept.shown_reason = !gates.empty() ? "" : condition["reason"].text();
  kept.shown_message = condition["message"].text();
}

// Users can write any annotation, so the pod's membership comes from its owner alone. `owner` is null if it has none.
workloads::PodInfo PodCache::Parse(Value& pod, const PodRecord& record, const OwnerInfo* owner,
                                   const Lineage& lineage) const {
  for (const std::string_view key : ReservedAnnotations()) {
    const bool is_read =
        key == kAppliedProfileAnnotation || (key == kAllocationAnnotation && record.stage >= Stage::kBound);
    if (!is_read) RemoveAnnotation(pod, key);
  }
  workloads::Membership membership;
  if (owner == nullptr) {
    membership = workloads::MembershipOf(pod);
  } else if (owner->set) {
    workloads::InheritFromSet(pod, owner->object, *owner->set);
    membership = workloads::MembershipInSet(pod, owner->object, *owner->set);
  } else {
    workloads::InheritSettings(pod, owner->object);
    membership = workloads::MembershipUnder(pod, owner->object, owner->spec);
    if (owner->spec.gang) membership.gang_size = owner->gang_size;
  }
  workloads::InheritLabels(pod, lineage.labelled);
  membership.top = lineage.top;
  membership.arrival = owner != nullptr ? owners_.Suspender(*owner).arrival : record.arrival;
  membership.is_suspect = owner != nullptr && owners_.Find(record.owner_uid)->gpu_faults.IsRecent(SystemClock().Now());
  workloads::PodInfo info(pod, std::move(membership));
  info.is_leaving |= record.evicted;
  return info;
}

Lineage PodCache::Trace(const std::string& id, const PodRecord& record, const Value& pod, const OwnerInfo* owner) {
  unknown_owners_.erase(id);
  untraced_.erase(id);
  if (record.stage == Stage::kEnded || (!record.ours && !HasGpuLimit(pod))) return {};
  Lineage lineage{.is_complete = record.owner_uid.empty()};
  if (owner != nullptr || record.owner_uid.empty())
    lineage = owners_.FollowUp(KeyOf(pod).ns, owner != nullptr ? owner->parent : ControllerOf(pod), lookups_);
  if (!lineage.first_unknown.is_null()) unknown_owners_[id] = lineage.first_unknown;
  if (!lineage.is_complete && record.stage == Stage::kBound) untraced_[id] = ToJson(pod);
  return lineage;
}

// Holds a pod that might otherwise run outside the queue that is meant for it.
std::optional<Wait> PodCache::WhyQueueIsUnknown(const workloads::PodInfo& pod, const Lineage& lineage) const {
  if (beside_kueue_) return std::nullopt;
  if (lineage.is_looking) return Wait{Reason::kHeld, "berth is reading its owners"};
  const auto& all = scheduler_.catalog().policy().local_queues;
  const auto queues = all.find(pod.key.ns);
  const bool has_named_queues = queues != all.end() && queues->second.size() > queues->second.count("default");
  if (!lineage.unreadable.empty() && pod.spec.queue.empty() && has_named_queues) {
    return Wait{Reason::kInvalid, fmt::format("{}, which may name its queue; or give the pod the label {}",
                                              lineage.unreadable, kQueueLabel)};
  }
  if (unreadable_kind_.empty()) return std::nullopt;
  bool needs_queue = !pod.spec.queue.empty() || (queues != all.end() && queues->second.contains("default"));
  if (!needs_queue && unreadable_kind_ == "LocalQueue") {
    // A list fails if any one object cannot be converted, but the API server can still say that one does not exist.
    needs_queue = std::ranges::any_of(kube::ResourceOf("LocalQueue").versions, [&](const std::string& version) {
      const auto* found =
          lookups_.Find(pod.key.ns, Value::Map({{"apiVersion", version}, {"kind", "LocalQueue"}, {"name", "default"}}));
      return found == nullptr || *found || found->error().code != ErrorCode::kNotFound;
    });
  }
  if (!needs_queue) return std::nullopt;
  return Wait{Reason::kInvalid, fmt::format("berth cannot read the cluster's {}s, see `berth doctor`: {}",
                                            unreadable_kind_, why_unreadable_)};
}

std::optional<Wait> PodCache::WhyHeld(const workloads::PodInfo& pod, const PodRecord& record,
                                      const OwnerInfo* owner) const {
  if (beside_kueue_ && std::ranges::any_of(pod.object["spec"]["schedulingGates"].items(), IsKueueGate))
    return Wait{Reason::kHeld, "Kueue has not admitted it"};
  if (workloads::IsHeld(pod.object))
    return Wait{Reason::kHeld, fmt::format("it is held; remove its annotation {}", workloads::kHoldAnnotation)};
  // A profile's resources must be in the pod itself, or the kubelet would not give them.
  if (!pod.spec.profile.empty() && AnnotationOf(pod.object, kAppliedProfileAnnotation).empty()) {
    return Wait{Reason::kInvalid,
                "its profile was not applied, since berth's webhook does not serve its namespace; "
                "have the namespace opted in, and create it anew"};
  }
  if (owner != nullptr) {
    const GpuFaultRecord& faults = owners_.Find(record.owner_uid)->gpu_faults;
    if (faults.verdict() == FaultVerdict::kFinal) return Wait{Reason::kHeld, faults.DescribeHold()};
    if (owner->failing)
      return Wait{Reason::kHeld, fmt::format("{} is cancelled, or a pod of it has failed", owner->key.Title())};
    if (!AnnotationOf(owner->object, kHeldAnnotation).empty())
      return Wait{Reason::kHeld, workloads::DescribeHold(owner->object, owner->key)};
    if (const OwnerInfo& suspender = owners_.Suspender(*owner); owner->spec.suspended || suspender.spec.suspended)
      return Wait{Reason::kHeld, suspender.key.Title() + " is suspended"};
  } else if (!record.owner_uid.empty()) {
    return Wait{Reason::kInvalid, fmt::format("its owner {} is gone, or has not been seen yet",
                                              workloads::TopOwnerOf(pod.object).value_or(ObjectKey{}).Title())};
  }
  if (auto unshared = WhyNotShared(pod)) return unshared;
  return unbound_.at(scheduler::PodId(pod.key)).held;
}

void PodCache::Feed(const std::string& id, PodRecord& record, Value& pod) {
  const OwnerInfo* owner = owners_.Top(record.owner_uid);
  if (owner != nullptr && owner->key.ns != KeyOf(pod).ns) owner = nullptr;
  const Lineage lineage = Trace(id, record, pod, owner);
  workloads::PodInfo info = Parse(pod, record, owner, lineage);
  std::optional<Wait> held;
  if (record.stage == Stage::kWaiting) {
    unbound_.at(id).top = lineage.top;
    if (owner != nullptr) unbound_.at(id).annotations = AnnotationsAtBind(owner->object, pod);
    held = WhyHeld(info, record, owner);
    if (!held) held = WhyQueueIsUnknown(info, lineage);
  }
  const bool has_place = owner != nullptr && owner->templates && info.membership.in_gang && record.ours;
  record.place = has_place ? workloads::PlaceInSet(pod, *owner->set) : "";
  info.spec.profile.clear();  // The webhook has already written the profile into the pod.
  record.attempt = owner != nullptr ? owners_.Suspender(*owner).attempt : 1;
  const std::optional<std::int64_t> size = info.membership.pod_group.empty()
                                               ? info.membership.gang_size
                                               : scheduler_.catalog().SizeOf(info.spec.group, info.key.ns).value_or(0);
  if (std::string gang = size && record.ours ? scheduler::NameWorkloadOf(pod, info.membership).id : "";
      gang != record.gang) {
    Index(id, record, false);
    record.gang = std::move(gang);
  }
  record.gang_size = static_cast<int>(std::clamp<std::int64_t>(size.value_or(0), 0, kMaxInt32));
  Index(id, record, true);
  if (held) return scheduler_.Hold(std::move(info), std::move(*held));
  scheduler_.ObservePod(std::move(info));
}

void PodCache::Refeed(const std::string& id) {
  PodRecord& record = pods_.at(id);
  const auto bound = untraced_.find(id);
  if (record.stage != Stage::kWaiting && bound == untraced_.end()) return;
  Value pod = ParseJson(record.stage == Stage::kWaiting ? unbound_.at(id).text : bound->second, "managedFields")
                  .value_or(Value());
  Feed(id, record, pod);
}

void PodCache::RefeedPodsOf(const std::string& owner_uid) {
  for (const std::string& id : std::set(PodsOf(owner_uid))) Refeed(id);
}

void PodCache::FollowLookups() {
  for (const auto& [id, reference] : std::map(unknown_owners_)) {
    owners_.FollowUp(scheduler::PodKey(id).ns, reference, lookups_);
    Refeed(id);
  }
  if (unreadable_kind_.empty()) return;
  for (const std::string& id : KeysOf(unbound_)) Refeed(id);
}

void PodCache::SetUnreadable(std::string_view kind, std::string_view why) {
  why_unreadable_ = why;
  if (std::exchange(unreadable_kind_, kind) == kind) return;
  for (const std::string& id : KeysOf(unbound_)) Refeed(id);
}

void PodCache::NoteStart(const std::string& id) { pods_.at(id).stage = Stage::kBinding; }

void PodCache::SendBack(const std::string& id, std::optional<Wait> held) {
  PodRecord& record = pods_.at(id);
  record.stage = Stage::kWaiting;
  record.evicted = false;
  unbound_.at(id).held = std::move(held);
  unbound_.at(id).preparing.clear();
  Refeed(id);
}

void PodCache::NoteEviction(const std::string& id, bool evicted) {
  PodRecord& record = pods_.at(id);
  record.evicted = evicted;
  if (!evicted && !record.gang.empty() && record.owner_uid.empty()) gangs_[record.gang].lost_one = true;
  Index(id, record, true);
}

}  // namespace berth::controller
