#include "control/roster.h"

#include <algorithm>

namespace berth {
namespace {

struct Identity {
  std::string id;
  std::string title;
};

const std::string& GroupNameOf(const Value& pod) {
  const std::string& label = LabelOf(pod, kPodGroupLabel);
  return label.empty() ? AnnotationOf(pod, kPodGroupLabel) : label;
}

Identity IdentifyWorkload(const Value& pod) {
  const ObjectKey key = KeyOf(pod);
  const auto owner = OwnerOf(pod);
  const std::string& group = GroupNameOf(pod);
  if (!group.empty()) {
    // With the user, so that nobody can hold up another's gang by joining it.
    const std::string user = Split(AnnotationOf(pod, kUserAnnotation), ':').front();
    return {fmt::format("{}/group/{}/{}", key.ns, user, group), "pod group " + group};
  }
  if (owner && AnnotationOf(pod, kGangAnnotation) == "true") return {key.ns + "/" + owner->Title(), owner->Title()};
  return {PodId(key), owner ? owner->Title() : key.Title()};
}

// Keeps the wait whose reason applies first.
void Block(Workload& workload, Reason reason, std::string message) {
  if (!workload.blocked || reason < workload.blocked->reason) workload.blocked = Wait{reason, std::move(message)};
}

}  // namespace

ObjectKey PodKey(const std::string& id) { return {"Pod", id.substr(0, id.find('/')), id.substr(id.find('/') + 1)}; }

Roster::Group& Roster::Join(const Value& pod) {
  const ObjectKey key = KeyOf(pod);
  Remove(PodId(key));
  Identity identity = IdentifyWorkload(pod);
  group_of_[PodId(key)] = identity.id;
  touched_.insert(identity.id);
  return groups_.try_emplace(identity.id, key.ns, std::move(identity.title)).first->second;
}

void Roster::SetWaiting(const Value& pod) {
  Findings findings;
  PodSpec spec = ReadPod(Field(pod, findings));
  std::string fault = findings.first_error();
  if (fault.empty() && why_not_runnable_) fault = why_not_runnable_(spec);
  if (!last_spec_ || *last_spec_ != spec) last_spec_ = std::make_shared<const PodSpec>(std::move(spec));
  Join(pod).waiting[PodId(KeyOf(pod))] = {last_spec_, fault,
                                          ParseInt(AnnotationOf(pod, kArrivalAnnotation)).value_or(0),
                                          AnnotationOf(pod, kSuspendedAnnotation) == "true"};
}

void Roster::SetPlaced(const Value& pod) { Join(pod).placed.insert(PodId(KeyOf(pod))); }

void Roster::SetSucceeded(const Value& pod) {
  GroupNameOf(pod).empty() ? Remove(PodId(KeyOf(pod)))
                           : static_cast<void>(Join(pod).succeeded.insert(PodId(KeyOf(pod))));
}

void Roster::MarkPlaced(const std::string& pod) {
  Group& group = groups_.at(group_of_.at(pod));
  group.waiting.erase(pod);
  group.placed.insert(pod);
}

void Roster::Remove(const std::string& pod) {
  const auto entry = group_of_.extract(pod);
  if (entry.empty()) return;
  Group& group = groups_.at(entry.mapped());
  group.waiting.erase(pod);
  group.placed.erase(pod);
  group.succeeded.erase(pod);
  touched_.insert(entry.mapped());
}

void Roster::TouchAll() {
  for (const auto& [id, group] : groups_) {
    if (!group.waiting.empty()) touched_.insert(id);
  }
}

const std::string* Roster::WorkloadOf(const std::string& pod) const {
  const auto found = group_of_.find(pod);
  return found == group_of_.end() ? nullptr : &found->second;
}

void Roster::Flush(const Catalog& catalog, Engine& engine) {
  for (const std::string& id : std::exchange(touched_, {})) {
    const Group& group = groups_.at(id);
    if (!group.waiting.empty()) {
      engine.Submit(Assemble(id, group, catalog));
      continue;
    }
    engine.Withdraw(id);
    if (group.placed.empty() && group.succeeded.empty()) groups_.erase(id);
  }
}

Workload Roster::Assemble(const std::string& id, const Group& group, const Catalog& catalog) {
  Workload workload{.id = id, .title = group.title, .ns = group.ns, .priority = -kSaturated, .arrival = kSaturated};
  const PodSpec& first = *group.waiting.begin()->second.spec;
  const PodSpec* resolved_spec = nullptr;
  ResolvedPod resolved;
  std::map<Demand, Strings> sets;
  for (const auto& [pod, member] : group.waiting) {
    const PodSpec& spec = *member.spec;
    if (resolved_spec != &spec) resolved = catalog.Resolve(spec, group.ns);
    if (resolved_spec == nullptr) workload.queue = resolved.queue;
    resolved_spec = &spec;
    sets[resolved.demand].push_back(pod);
    workload.priority = std::max(workload.priority, resolved.priority);
    workload.arrival = std::min(workload.arrival, member.arrival);
    workload.suspended |= member.suspended;

    if (!member.fault.empty()) Block(workload, Reason::kInvalid, member.fault);
    if (!resolved.invalid.empty()) Block(workload, Reason::kInvalid, resolved.invalid);
    if (resolved.queue != workload.queue || spec.group_size != first.group_size) {
      Block(workload, Reason::kInvalid,
            fmt::format("the pods of {} differ in their queue or their total count; make them agree", group.title));
    }
    if (!spec.gates.empty()) {
      Block(workload, Reason::kHeld,
            fmt::format("it has the scheduling gate {}; remove that to let it start", Quoted(spec.gates.front())));
    }
  }
  // Whole rounds that succeeded under the same name are over, and do not count.
  const std::int64_t succeeded = std::ssize(group.succeeded) % std::max<std::int64_t>(first.group_size, 1);
  if (const auto present = std::ssize(group.waiting) + std::ssize(group.placed) + succeeded;
      present < first.group_size) {
    Block(workload, Reason::kGangIncomplete,
          fmt::format("{} has {} of its {} pods; create the rest", group.title, present, first.group_size));
  }
  for (auto& [demand, pods] : sets) workload.pod_sets.push_back({demand, std::move(pods)});
  return workload;
}

}  // namespace berth
