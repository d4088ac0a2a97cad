#include "simulation/expansion.h"

#include <algorithm>
#include <set>

#include "api/pipeline_kinds.h"
#include "base/clock.h"
#include "manifest/core/metadata.h"
#include "scheme/kinds.h"
#include "workloads/owner.h"
#include "workloads/parents.h"
#include "workloads/sets.h"

namespace berth::simulation {
namespace {

struct Owner {
  Value object;
  workloads::OwnerSpec spec;
  workloads::Progress progress;
  std::string fault;
};

std::vector<Value> WorkloadsByArrival(const Loaded& loaded) {
  std::vector<std::pair<Time, Value>> timed;
  for (const Manifest& manifest : loaded.manifests) {
    if (scheme::FindKind(manifest.object["kind"].text())->role != scheme::Kind::Role::kWorkload) continue;
    if (IsPipelineKind(manifest.object["kind"].text())) continue;  // Pipelines are represented by their Jobs.
    timed.emplace_back(ParseTime(manifest.object["metadata"]["creationTimestamp"].text()).value_or(kFarFuture),
                       manifest.object);
  }
  std::ranges::stable_sort(timed, {}, [](const auto& entry) { return entry.first; });
  std::vector<Value> objects;
  for (auto& [time, object] : timed) {
    Value& metadata = object.At("metadata");
    if (metadata["name"].text().empty())
      metadata.At("name") = metadata["generateName"].text() + std::to_string(objects.size());
    Annotate(object, kArrivalAnnotation, std::to_string(objects.size()));
    objects.push_back(std::move(object));
  }
  return objects;
}

// Adds the children that parents, such as TrainJobs, have yet to make.
void AddChildren(const Loaded& loaded, std::vector<Value>& objects) {
  std::map<ObjectKey, const Value*> others;
  for (const Manifest& manifest : loaded.skipped) others[KeyOf(manifest.object)] = &manifest.object;
  const auto find = [&](const ObjectKey& key) { return others.contains(key) ? others.at(key) : nullptr; };
  std::set<std::pair<ObjectKey, std::string>> made;  // Owners, with their children's kinds.
  std::set<ObjectKey> names;
  for (const Value& object : objects) {
    names.insert(KeyOf(object));
    if (const auto owner = OwnerOf(object)) made.emplace(*owner, object["kind"].text());
  }
  for (size_t i = 0, count = objects.size(); i < count; ++i) {
    const ObjectKey key = KeyOf(objects[i]);
    if (!workloads::IsParentKind(key.kind) || HasFinished(objects[i]) || IsBeingDeleted(objects[i])) continue;
    const workloads::Integration& kind = *workloads::FindIntegration(key.kind);
    if (made.contains({key, std::string(kind.child_kind)}) ||
        (kind.makes_children_on_demand && !UidOf(objects[i]).empty()))
      continue;
    Findings ignored;
    for (Value& child : workloads::ChildrenOf(Field(objects[i], ignored), find)) {
      while (!names.insert(KeyOf(child)).second) child.At("metadata").At("name") = KeyOf(child).name + "-1";
      objects.push_back(std::move(child));
    }
  }
}

struct Set {
  Value object;
  workloads::SetSpec spec;
  std::string fault;
  std::multiset<std::string> places{};  // The positions in the set that existing pods fill.
  std::set<std::string> roles{};
};

std::string FirstError(const Value& object, workloads::OwnerSpec* spec) {
  Findings findings;
  const Field field(object, findings);
  manifest::CheckMetadata(field["metadata"]);
  if (spec != nullptr) *spec = workloads::ReadOwner(field);
  return findings.first_error();
}

class Expander {
 public:
  explicit Expander(const Loaded& loaded) {
    std::vector<Value> objects = WorkloadsByArrival(loaded);
    AddChildren(loaded, objects);
    for (const Manifest& manifest : loaded.skipped) NoteAncestor(manifest.object);
    for (const Value& object : objects) NoteAncestor(object);
    for (const Value& object : objects) {
      if (workloads::IsSetKind(object["kind"].text())) AddSet(object);
    }
    for (const Value& object : objects) {
      const ObjectKey key = KeyOf(object);
      if (key.kind != "Pod" && !workloads::IsParentKind(key.kind) &&
          !sets_.contains(workloads::SetOf(object).value_or(key)))
        AddOwner(object);
    }
    // Kubeflow's controller puts a StatefulSet between a Notebook and its pod.
    std::erase_if(owners_, [&](const auto& entry) {
      return entry.first.kind == "StatefulSet" && owners_.contains(OwnerOf(entry.second.object).value_or(ObjectKey{}));
    });
    for (Value& object : objects) {
      if (object["kind"].text() == "Pod") AddWrittenPod(std::move(object));
    }
    for (const auto& [key, owner] : owners_) AddMissingPods(key, owner);
    for (const auto& [key, set] : sets_) AddMissingPods(key, set);
    for (ExpandedPod& entry : pods_) FollowAncestors(entry);
  }

  std::vector<ExpandedPod> Take() {
    std::vector<std::pair<std::int64_t, size_t>> order;
    order.reserve(pods_.size());
    for (const ExpandedPod& entry : pods_) {
      order.emplace_back(entry.pod["metadata"]["annotations"][kArrivalAnnotation].AsInt(), order.size());
    }
    std::ranges::sort(order);
    std::vector<ExpandedPod> sorted;
    sorted.reserve(order.size());
    for (const auto& [arrival, index] : order) sorted.push_back(std::move(pods_[index]));
    return sorted;
  }

 private:
  void NoteAncestor(const Value& object) {
    Ancestor& ancestor = ancestors_[KeyOf(object)];
    if (!workloads::EndsLineage(ControllerOf(object))) ancestor.parent = OwnerOf(object);
    workloads::InheritLabels(ancestor.labelled, object);
    if (!workloads::IsParentKind(object["kind"].text())) return;
    Findings findings;
    workloads::ChildrenOf(Field(object, findings));
    ancestor.fault = findings.first_error();
  }

  // Gives the pod its top-level owner, and the queue and priority of the highest that has each.
  void FollowAncestors(ExpandedPod& entry) const {
    const ObjectKey own = entry.owner;
    for (int step = 0; step <= workloads::kMaxAncestors && ancestors_.contains(entry.owner); ++step) {
      const Ancestor& ancestor = ancestors_.at(entry.owner);
      workloads::InheritLabels(entry.pod, ancestor.labelled);
      if (entry.fault.empty()) entry.fault = ancestor.fault;
      if (!ancestor.parent) break;
      entry.owner = *ancestor.parent;
    }
    if (entry.owner != own) workloads::RecordTop(entry.owner, entry.pod);
  }

  void AddOwner(const Value& object) {
    Owner& owner = owners_[KeyOf(object)] = {.object = object, .progress = workloads::RecordedProgress(object)};
    owner.fault = FirstError(object, &owner.spec);
  }

  void AddSet(const Value& object) {
    Findings findings;
    const Field field(object, findings);
    manifest::CheckMetadata(field["metadata"]);
    workloads::SetSpec spec = workloads::ReadSet(field);
    sets_[KeyOf(object)] = {object, std::move(spec), findings.first_error()};
  }

  // A Deployment owns its pods through a ReplicaSet, which a dump may leave out.
  [[nodiscard]] ObjectKey FindTop(const Value& pod) const {
    if (const auto set = workloads::SetOf(pod); set && !sets_.contains(*set)) return OwnerOf(pod).value_or(*set);
    if (const auto own = ancestors_.find(OwnerOf(pod).value_or(ObjectKey{}));
        own != ancestors_.end() && own->first.kind == "ReplicaSet" && own->second.parent)
      return *own->second.parent;
    const ObjectKey top = workloads::TopOwnerOf(pod).value_or(KeyOf(pod));
    return top.kind == "Notebook" && !owners_.contains(top) ? OwnerOf(pod).value_or(top) : top;
  }

  void AddWrittenPod(Value pod) {
    const ObjectKey top = FindTop(pod);
    names_.insert(KeyOf(pod));
    if (IsBeingDeleted(pod) && pod["spec"]["nodeName"].text().empty()) return;
    std::string fault = FirstError(pod, nullptr);
    if (const auto found = owners_.find(top); found != owners_.end()) {
      Owner& owner = found->second;
      RemoveAnnotation(pod, kArrivalAnnotation);
      workloads::Inherit(pod, owner.object, owner.spec);
      const bool succeeded = pod["status"]["phase"].text() == "Succeeded";
      const bool active = !HasFinished(pod) && !IsBeingDeleted(pod);
      owner.progress.active += active ? 1 : 0;
      if (succeeded && top.kind == "Job" && owner.object["status"]["succeeded"].is_null()) ++owner.progress.succeeded;
      if (const auto index = workloads::IndexOf(pod); index && (active || succeeded))
        owner.progress.taken_indexes.Add(*index);
    }
    if (const auto found = sets_.find(top); found != sets_.end()) {
      Set& set = found->second;
      RemoveAnnotation(pod, kArrivalAnnotation);
      workloads::JoinSet(pod, set.object, set.spec);
      if (HasSucceeded(pod) || (!HasFinished(pod) && !IsBeingDeleted(pod)))
        set.places.insert(workloads::PlaceInSet(pod, set.spec));
      if (const workloads::ReplicaRole* role = workloads::RoleOf(pod, set.spec)) set.roles.insert(role->name);
    }
    pods_.push_back({std::move(pod), top, std::move(fault)});
  }

  void AddMissingPods(const ObjectKey& key, const Owner& owner) {
    if (HasFinished(owner.object) || IsBeingDeleted(owner.object) ||
        FindCondition(owner.object, "FailureTarget") != nullptr)
      return;
    workloads::PodMaker maker(owner.object, owner.spec, owner.progress, 0);
    const auto is_taken = [&](const std::string& name) { return !names_.insert({"Pod", key.ns, name}).second; };
    while (auto pod = maker.Next(is_taken)) {
      // A Job that has never run has waited since it was created.
      if (const Value& created = owner.object["metadata"]["creationTimestamp"];
          !created.is_null() && owner.object["status"]["startTime"].is_null())
        pod->At("metadata").At("creationTimestamp") = created;
      pods_.push_back({std::move(*pod), key, owner.fault});
    }
  }

  void AddMissingPods(const ObjectKey& key, const Set& set) {
    if (HasFinished(set.object) || IsBeingDeleted(set.object)) return;
    std::multiset<std::string> existing = set.places;
    for (std::int64_t group = 0; group < set.spec.groups; ++group) {
      for (size_t place = 0; place < set.spec.roles.size(); ++place) {
        const workloads::ReplicaRole& role = set.spec.roles[place];
        const bool is_due = role.after.empty() || set.roles.contains(role.name);
        for (std::int64_t number = 0; number < role.copies * role.pods; ++number) {
          Value pod = workloads::PodOfRole(set.object, set.spec, place, group, number / role.pods, number % role.pods);
          if (existing.extract(workloads::PlaceInSet(pod, set.spec))) continue;
          while (!names_.insert(KeyOf(pod)).second) pod.At("metadata").At("name") = KeyOf(pod).name + "-1";
          pods_.push_back({std::move(pod), key, set.fault,
                           is_due ? "" : fmt::format("it is made once {} has completed", Quoted(role.after))});
        }
      }
    }
  }

  struct Ancestor {
    std::optional<ObjectKey> parent;
    Value labelled;
    std::string fault;
  };

  std::map<ObjectKey, Ancestor> ancestors_;
  std::map<ObjectKey, Owner> owners_;
  std::map<ObjectKey, Set> sets_;
  std::set<ObjectKey> names_;
  std::vector<ExpandedPod> pods_;
};

}  // namespace

std::vector<ExpandedPod> ExpandPods(const Loaded& loaded) { return Expander(loaded).Take(); }

}  // namespace berth::simulation
