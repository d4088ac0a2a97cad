#include "controller/owners.h"

#include <algorithm>
#include <tuple>

#include "base/clock.h"
#include "kube/resources.h"
#include "model/node.h"
#include "workloads/dependencies.h"
#include "workloads/parents.h"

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
  if (!workloads::EndsLineage(ControllerOf(object))) info.parent = ControllerOf(object);
  info.parent_id = IdOfReference(info.key.ns, info.parent);
  const auto keep = [&](const char* part, const char* key) {
    if (const Value& value = object["metadata"][part][key]; !value.is_null())
      info.object.At("metadata").At(part).At(key) = value;
  };
  for (const char* key : workloads::kInheritedLabels) keep("labels", key);
  for (const char* key : workloads::kInheritedAnnotations) keep("annotations", key);
  for (const char* key : workloads::kDependencyAnnotations) keep("annotations", key);
  for (const char* key : {kAfterMetAnnotation, kHeldAnnotation, kIndexesAnnotation, kArgumentsAnnotation,
                          kEventAnnotation, kEventBodyAnnotation})
    keep("annotations", key);
  for (const char* key : {"name", "namespace", "uid", "creationTimestamp"})
    info.object.At("metadata").At(key) = object["metadata"][key];
  info.object.At("kind") = info.key.kind;
  if (info.key.kind == "ReplicaSet") return info;
  info.attempt = static_cast<int>(workloads::CountEvictions(object) + 1);
  info.requeued_at = ParseTime(AnnotationOf(object, kRequeuedAnnotation));
  info.is_over = HasFinished(object) || IsBeingDeleted(object);
  if (workloads::IsParentKind(info.key.kind)) {
    info.spec.suspended = workloads::SuspendFlagOf(object).IsTrue();
    return info;
  }
  if (workloads::IsSetKind(info.key.kind)) {
    info.set = ReadOwnPart(object);
    info.spec.suspended = info.set->suspended;
    const auto has_later_pods = [](const workloads::ReplicaRole& role) { return role.made_at_once < role.pods; };
    if (info.set->integration->restarts_by_itself || std::ranges::any_of(info.set->roles, has_later_pods))
      info.templates = std::make_shared<const Value>(object);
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
  if (spec.gang) info.gang_size = workloads::WantedPods(spec, workloads::RecordedProgress(object).succeeded);
  return info;
}

auto FieldsThatAffectPods(const OwnerInfo& of) {
  return std::tie(of.parent, of.is_over, of.object, of.spec.gang, of.spec.suspended, of.spec.deadline_seconds,
                  of.gang_size, of.attempt, of.arrival, of.failing, of.generation);
}

}  // namespace

std::string IdOfOwner(const Value& owner) {
  return workloads::FindIntegration(owner["kind"].text()) != nullptr ? IdOfSet(KeyOf(owner)) : UidOf(owner);
}

std::string IdOfReference(const std::string& ns, const Value& reference) {
  const std::string kind = KindOf(reference);
  if (kube::FindResource(kind, reference["apiVersion"].text()) == nullptr) return "";
  if (workloads::FindIntegration(kind) != nullptr) return IdOfSet({kind, ns, reference["name"].text()});
  return Contains({"Job", "Deployment", "ReplicaSet", "StatefulSet"}, kind) ? reference["uid"].text() : "";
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
  if (const auto siblings = old ? children_.find(old.mapped().parent_id) : children_.end();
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
  if (!info.parent_id.empty()) children_[info.parent_id].insert(id);
  if (old && FieldsThatAffectPods(old.mapped()) == FieldsThatAffectPods(info) &&
      (!info.set || *old.mapped().set == *info.set))
    return changed;
  changed.push_back(id);
  for (size_t next = changed.size() - 1; next < changed.size(); ++next) {
    const auto children = children_.find(changed[next]);
    if (children == children_.end()) continue;
    // Owner references can form a circle, which then leads back to this owner.
    std::ranges::copy_if(children->second, std::back_inserter(changed), [&](const auto& child) { return child != id; });
  }
  return changed;
}

const OwnerInfo* Owners::Top(const std::string& uid) const {
  const OwnerInfo* owner = Find(uid);
  const bool is_of_deployment = owner != nullptr && owner->key.kind == "ReplicaSet" && !owner->parent_id.empty() &&
                                owner->parent["kind"].text() == "Deployment";
  return is_of_deployment ? Find(owner->parent_id) : owner;
}

const OwnerInfo& Owners::Suspender(const OwnerInfo& owner) const {
  const OwnerInfo* parent = Find(owner.parent_id);
  return parent != nullptr && owner.set && Contains(owner.set->integration->parents, parent->key.kind) ? *parent
                                                                                                       : owner;
}

Lineage Owners::FollowUp(const std::string& ns, const Value& reference, Lookups& lookups) const {
  Lineage lineage;
  const Value* next = &reference;
  for (int step = 0; step < workloads::kMaxAncestors && !workloads::EndsLineage(*next); ++step) {
    lineage.top = ObjectKey{KindOf(*next), ns, (*next)["name"].text()};
    // Above an unknown kind all are looked up, since nothing tells this pod of a change to them.
    if (const std::string id = lineage.first_unknown.is_null() ? IdOfReference(ns, *next) : ""; !id.empty()) {
      const OwnerInfo* owner = Find(id);
      if (owner == nullptr || owner->key.ns != ns) {
        lineage.is_complete = false;
        lineage.unreadable = fmt::format("berth has not seen its owner {}", lineage.top->Title());
        break;
      }
      workloads::InheritLabels(lineage.labelled, owner->object);
      next = &owner->parent;
      continue;
    }
    if (lineage.first_unknown.is_null()) lineage.first_unknown = *next;
    const Result<Value>* found = lookups.Find(ns, *next);
    lineage.is_looking = found == nullptr;
    lineage.is_complete = found != nullptr && found->has_value();
    if (found != nullptr && !*found) {
      lineage.unreadable =
          found->error().code != ErrorCode::kForbidden
              ? fmt::format("berth cannot read its owner {} ({})", lineage.top->Title(), found->error().message)
              : fmt::format("berth may not read its owner {} (add {} to the chart's ownerResources)",
                            lineage.top->Title(), Quoted(found->error().message));
    }
    if (!lineage.is_complete) break;
    workloads::InheritLabels(lineage.labelled, **found);
    next = &ControllerOf(**found);
  }
  return lineage;
}

}  // namespace berth::controller
