#include "control/cluster/owners.h"

#include <algorithm>
#include <tuple>

#include "base/clock.h"
#include "model/node.h"

namespace berth {
namespace {

// A gang cannot wait for pods that go to another scheduler.
std::shared_ptr<const SetSpec> ReadOwnPart(const Value& set) {
  Findings ignored;
  SetSpec spec = ReadSet(Field(set, ignored));
  const std::vector<Field> templates = TemplatesOf(Field(set, ignored));
  for (size_t i = 0; i < spec.roles.size(); ++i)
    spec.roles[i].in_gang &=
        templates[i]["spec"]["schedulerName"].Text() == kBerth || IsForBerth(ReadPod(templates[i]));
  return std::make_shared<const SetSpec>(std::move(spec));
}

std::string IdOfSet(const ObjectKey& set) { return fmt::format("{}/{}/{}", set.kind, set.ns, set.name); }

Heritage ReadHeritage(const Value& object) {
  Heritage heritage{.key = KeyOf(object), .uid = UidOf(object), .object = Value::Map()};
  if (OwnerOf(object).value_or(ObjectKey{}).kind == "Deployment") heritage.parent_uid = OwnerUidOf(object);
  const auto keep = [&](const char* part, const char* key) {
    if (const Value& value = object["metadata"][part][key]; !value.is_null())
      heritage.object.At("metadata").At(part).At(key) = value;
  };
  for (const char* key : kInheritedLabels) keep("labels", key);
  for (const char* key : kInheritedAnnotations) keep("annotations", key);
  if (heritage.key.kind != "Job" && !IsSetKind(heritage.key.kind)) return heritage;
  heritage.attempt = static_cast<int>(CountEvictions(object) + 1);
  for (const char* key : {"name", "namespace", "uid", "creationTimestamp"})
    heritage.object.At("metadata").At(key) = object["metadata"][key];
  heritage.object.At("kind") = heritage.key.kind;
  if (heritage.key.kind != "Job") {
    heritage.set = ReadOwnPart(object);
    heritage.spec.suspended = heritage.set->suspended;
    return heritage;
  }
  heritage.failing = CountUnexcused(object) > 0;

  Findings ignored;
  OwnerSpec& spec = heritage.spec = ReadOwner(Field(object, ignored));
  const Value& status = object["status"];
  if (const auto limit = ParseInt(AnnotationOf(object, kDeadlineAnnotation))) {
    // Users can write the annotation too, so it counts only as far as the real deadline bears it out.
    const Time now = SystemClock().Now();
    const std::int64_t age = (now - ParseTime(status["startTime"].text()).value_or(now)) / Seconds(1);
    spec.deadline_seconds =
        std::max({*limit, object["spec"]["activeDeadlineSeconds"].AsInt() - age - 1, std::int64_t{1}});
  }
  const std::int64_t given_up =
      std::ssize(ParseNumberList(status["failedIndexes"].text()).value_or(std::vector<int>{}));
  if (spec.gang) heritage.gang_size = WantedPods(spec, status["succeeded"].AsInt() + given_up);
  return heritage;
}

auto Bearing(const Heritage& of) {
  return std::tie(of.parent_uid, of.object, of.spec.gang, of.spec.suspended, of.spec.deadline_seconds, of.gang_size,
                  of.attempt, of.failing, of.generation);
}

}  // namespace

std::string IdOfOwner(const Value& owner) {
  return IsSetKind(owner["kind"].text()) ? IdOfSet(KeyOf(owner)) : UidOf(owner);
}

std::int64_t CountUnexcused(const Value& job) {
  const auto excused = ParseInt(AnnotationOf(job, kExcusedAnnotation));
  const Value& status = job["status"];
  return excused ? status["failed"].AsInt() + std::ssize(status["uncountedTerminatedPods"]["failed"].items()) -
                       std::clamp<std::int64_t>(*excused, 0, kMaxInt32)
                 : 0;
}

std::int64_t CountEvictions(const Value& owner) {
  return std::clamp<std::int64_t>(ParseInt(AnnotationOf(owner, kEvictionsAnnotation)).value_or(0), 0, kMaxInt32 - 1);
}

std::string Owners::IdOfOwnerOf(const Value& pod) {
  static const Strings kFollowed{"batch/v1 Job", "apps/v1 ReplicaSet", "apps/v1 StatefulSet"};
  if (const auto set = SetOf(pod)) return IdOfSet(*set);
  const auto is_followed = [](const Value& owner) {
    return owner["controller"].IsTrue() && Contains(kFollowed, owner["apiVersion"].text() + " " + owner["kind"].text());
  };
  return std::ranges::any_of(pod["metadata"]["ownerReferences"].items(), is_followed) ? OwnerUidOf(pod) : "";
}

std::int64_t Owners::NoteArrival(const Value& object) {
  constexpr std::int64_t kPerSecond = 1 << 28;
  const Time created = ParseTime(object["metadata"]["creationTimestamp"].text()).value_or(Time());
  return std::chrono::floor<Seconds>(created).time_since_epoch().count() * kPerSecond + ++arrivals_ % kPerSecond;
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
  Heritage& heritage = owners_[id] = ReadHeritage(*object);
  heritage.arrival = old ? old.mapped().arrival : NoteArrival(*object);
  if (key.kind == "StatefulSet" || key.kind == "LeaderWorkerSet")
    heritage.generation = (*object)["metadata"]["generation"].AsInt();
  if (!old) heritage.gpu_faults = GpuFaultRecord(AnnotationOf(*object, kGpuFaultsAnnotation));
  if (old && old.mapped().generation == heritage.generation) heritage.gpu_faults = old.mapped().gpu_faults;
  if (!heritage.parent_uid.empty()) children_[heritage.parent_uid].insert(heritage.uid);
  if (old && Bearing(old.mapped()) == Bearing(heritage) && (!heritage.set || *old.mapped().set == *heritage.set))
    return changed;
  changed.push_back(id);
  if (const auto children = children_.find(heritage.uid); children != children_.end())
    changed.insert(changed.end(), children->second.begin(), children->second.end());
  return changed;
}

const Heritage* Owners::Top(const std::string& uid) const {
  auto found = owners_.find(uid);
  if (found != owners_.end() && !found->second.parent_uid.empty()) found = owners_.find(found->second.parent_uid);
  return found == owners_.end() ? nullptr : &found->second;
}

}  // namespace berth
