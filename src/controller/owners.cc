#include "controller/owners.h"

#include <algorithm>
#include <tuple>

#include "base/clock.h"
#include "model/node.h"

namespace berth::controller {
namespace {

// Reads a set's spec, leaving out of its gang the roles that go to another scheduler: the gang cannot wait for them.
std::shared_ptr<const workloads::SetSpec> ReadOwnPart(const Value& set) {
  Findings ignored;
  workloads::SetSpec spec = workloads::ReadSet(Field(set, ignored));
  const std::vector<Field> templates = workloads::TemplatesOf(Field(set, ignored));
  for (size_t i = 0; i < spec.roles.size(); ++i)
    spec.roles[i].in_gang &=
        templates[i]["spec"]["schedulerName"].Text() == kBerth || manifest::IsForBerth(manifest::ReadPod(templates[i]));
  return std::make_shared<const workloads::SetSpec>(std::move(spec));
}

std::string IdOfSet(const ObjectKey& set) { return fmt::format("{}/{}/{}", set.kind, set.ns, set.name); }

OwnerInfo ReadOwnerInfo(const Value& object) {
  OwnerInfo info{.key = KeyOf(object), .uid = UidOf(object), .object = Value::Map()};
  if (OwnerOf(object).value_or(ObjectKey{}).kind == "Deployment") info.parent_uid = OwnerUidOf(object);
  const auto keep = [&](const char* part, const char* key) {
    if (const Value& value = object["metadata"][part][key]; !value.is_null())
      info.object.At("metadata").At(part).At(key) = value;
  };
  for (const char* key : workloads::kInheritedLabels) keep("labels", key);
  for (const char* key : workloads::kInheritedAnnotations) keep("annotations", key);
  for (const char* key : {"name", "namespace", "uid", "creationTimestamp"})
    info.object.At("metadata").At(key) = object["metadata"][key];
  info.object.At("kind") = info.key.kind;
  if (info.key.kind == "ReplicaSet") return info;
  info.attempt = static_cast<int>(workloads::CountEvictions(object) + 1);
  info.requeued_at = ParseTime(AnnotationOf(object, kRequeuedAnnotation));
  if (workloads::IsSetKind(info.key.kind)) {
    info.set = ReadOwnPart(object);
    info.spec.suspended = info.set->suspended;
    return info;
  }
  info.failing = workloads::CountUnjudgedFailures(object) > 0 || IsCancelled(object);

  Findings ignored;
  workloads::OwnerSpec& spec = info.spec = workloads::ReadOwner(Field(object, ignored));
  const Value& status = object["status"];
  if (const auto limit = ParseInt(AnnotationOf(object, kDeadlineAnnotation)); limit && info.key.kind == "Job") {
    // Users can write the annotation too, so the limit is never below what activeDeadlineSeconds still allows.
    const Time now = SystemClock().Now();
    const std::int64_t age = (now - ParseTime(status["startTime"].text()).value_or(now)) / Seconds(1);
    spec.deadline_seconds =
        std::max({*limit, object["spec"]["activeDeadlineSeconds"].AsInt() - age - 1, std::int64_t{1}});
  }
  const std::int64_t given_up =
      std::ssize(ParseNumberList(status["failedIndexes"].text()).value_or(std::vector<int>{}));
  if (spec.gang) info.gang_size = workloads::WantedPods(spec, status["succeeded"].AsInt() + given_up);
  return info;
}

auto FieldsThatAffectPods(const OwnerInfo& of) {
  return std::tie(of.parent_uid, of.object, of.spec.gang, of.spec.suspended, of.spec.deadline_seconds, of.gang_size,
                  of.attempt, of.arrival, of.failing, of.generation);
}

}  // namespace

std::string IdOfOwner(const Value& owner) {
  return workloads::IsSetKind(owner["kind"].text()) ? IdOfSet(KeyOf(owner)) : UidOf(owner);
}

std::string Owners::IdOfOwnerOf(const Value& pod) {
  static const Strings kFollowed{"batch/v1 Job", "apps/v1 ReplicaSet", "apps/v1 StatefulSet"};
  if (const auto set = workloads::SetOf(pod)) return IdOfSet(*set);
  const auto is_watched = [](const Value& owner) {
    return owner["controller"].IsTrue() && Contains(kFollowed, owner["apiVersion"].text() + " " + owner["kind"].text());
  };
  return std::ranges::any_of(pod["metadata"]["ownerReferences"].items(), is_watched) ? OwnerUidOf(pod) : "";
}

std::int64_t Owners::NoteArrival(const Value& object, std::optional<Time> requeued_at) {
  constexpr std::int64_t kPerSecond = 1 << 28;
  const Time created = ParseTime(object["metadata"]["creationTimestamp"].text()).value_or(Time());
  // Users can write the requeue annotation too, so it may only move a workload back in the queue.
  const Time since = std::clamp(requeued_at.value_or(created), created, std::max(created, SystemClock().Now()));
  return std::chrono::floor<Seconds>(since).time_since_epoch().count() * kPerSecond + ++arrivals_ % kPerSecond;
}

Strings Owners::Set(const ObjectKey& key, const Value* object) {
  const auto uid = uids_.extract(key);
  auto old = uid ? owners_.extract(uid.mapped()) : decltype(owners_)::node_type();
  if (const auto siblings = old ? children_.find(old.mapped().parent_uid) : children_.end();
      siblings != children_.end()) {
    siblings->second.erase(old.key());
    if (siblings->second.empty()) children_.erase(siblings);
  }
  Strings changed;
  if (old && (object == nullptr || UidOf(*object) != old.mapped().uid)) changed.push_back(std::exchange(old, {}).key());
  if (object == nullptr) return changed;

  const std::string& id = uids_[key] = IdOfOwner(*object);
  OwnerInfo& info = owners_[id] = ReadOwnerInfo(*object);
  const bool keeps_its_place = old && old.mapped().requeued_at == info.requeued_at;
  info.arrival = keeps_its_place ? old.mapped().arrival : NoteArrival(*object, info.requeued_at);
  if (key.kind == "StatefulSet" || (info.set && info.set->integration->changes_pods_in_place))
    info.generation = (*object)["metadata"]["generation"].AsInt();
  if (!old) info.gpu_faults = GpuFaultRecord(AnnotationOf(*object, kGpuFaultsAnnotation));
  if (old && old.mapped().generation == info.generation) info.gpu_faults = old.mapped().gpu_faults;
  if (!info.parent_uid.empty()) children_[info.parent_uid].insert(info.uid);
  if (old && FieldsThatAffectPods(old.mapped()) == FieldsThatAffectPods(info) &&
      (!info.set || *old.mapped().set == *info.set))
    return changed;
  changed.push_back(id);
  if (const auto children = children_.find(info.uid); children != children_.end())
    changed.insert(changed.end(), children->second.begin(), children->second.end());
  return changed;
}

const OwnerInfo* Owners::Top(const std::string& uid) const {
  auto found = owners_.find(uid);
  if (found != owners_.end() && !found->second.parent_uid.empty()) found = owners_.find(found->second.parent_uid);
  return found == owners_.end() ? nullptr : &found->second;
}

}  // namespace berth::controller
