#include "control/roster.h"

#include <algorithm>

namespace berth {
namespace {

void Merge(Workload& gang, const PodTerms& member) {
  gang.arrival = std::min(gang.arrival, member.arrival);
  gang.since = std::max(gang.since, member.since);
  gang.limit = std::min(gang.limit, member.limit) == Duration(0) ? Duration(0) : std::max(gang.limit, member.limit);
  gang.nominated |= member.nominated;
  gang.suspended |= member.suspended;
}

// Keeps the wait whose reason applies first.
void Block(Workload& workload, Reason reason, std::string message) {
  if (!workload.blocked || reason < workload.blocked->reason) workload.blocked = Wait{reason, std::move(message)};
}

}  // namespace

Roster::Group& Roster::Join(const Value& pod) {
  const ObjectKey key = KeyOf(pod);
  Remove(PodId(key));
  WorkloadName identity = NameWorkloadOf(pod);
  group_of_[PodId(key)] = identity.id;
  touched_.insert(identity.id);
  return groups_.try_emplace(identity.id, key.ns, std::move(identity.title)).first->second;
}

std::shared_ptr<const PodSpec> Roster::Share(PodSpec spec) {
  if (!last_spec_ || *last_spec_ != spec) last_spec_ = std::make_shared<const PodSpec>(std::move(spec));
  return last_spec_;
}

void Roster::SetWaiting(const Value& pod, Time now) {
  Findings findings;
  const auto spec = Share(ReadPod(Field(pod, findings)));
  std::string fault = findings.first_error();
  if (fault.empty() && why_not_runnable_) fault = why_not_runnable_(*spec);
  Join(pod).waiting[PodId(KeyOf(pod))] = {spec, fault, TermsOf(pod, *spec, now)};
}

void Roster::SetPlaced(const Value& pod) {
  Findings ignored;
  Group& group = Join(pod);
  if (IsLeaving(pod)) {
    group.leaving.insert(PodId(KeyOf(pod)));
  } else {
    group.placed[PodId(KeyOf(pod))] = Share(ReadPod(Field(pod, ignored)));
  }
}

void Roster::SetSucceeded(const Value& pod) {
  GroupNameOf(pod).empty() ? Remove(PodId(KeyOf(pod)))
                           : static_cast<void>(Join(pod).succeeded.insert(PodId(KeyOf(pod))));
}

void Roster::MarkPlaced(const std::string& pod) {
  Group& group = groups_.at(group_of_.at(pod));
  group.placed[pod] = group.waiting.extract(pod).mapped().spec;
}

void Roster::Remove(const std::string& pod) {
  const auto entry = group_of_.extract(pod);
  if (entry.empty()) return;
  Group& group = groups_.at(entry.mapped());
  group.waiting.erase(pod);
  group.placed.erase(pod);
  group.leaving.erase(pod);
  group.succeeded.erase(pod);
  touched_.insert(entry.mapped());
}

void Roster::TouchAll() {
  for (const auto& [id, group] : groups_) touched_.insert(id);
}

const std::string* Roster::WorkloadOf(const std::string& pod) const {
  const auto found = group_of_.find(pod);
  return found == group_of_.end() ? nullptr : &found->second;
}

void Roster::Flush(const Catalog& catalog, Engine& engine) {
  for (const std::string& id : std::exchange(touched_, {})) {
    const Group& group = groups_.at(id);
    if (!group.placed.empty()) Reprioritize(id, group, catalog, engine);
    if (!group.waiting.empty()) {
      engine.Submit(Assemble(id, group, catalog));
      continue;
    }
    engine.Withdraw(id);
    if (group.placed.empty() && group.leaving.empty() && group.succeeded.empty()) groups_.erase(id);
  }
}

void Roster::Reprioritize(const std::string& id, const Group& group, const Catalog& catalog, Engine& engine) {
  ResolvedPod highest{.priority = -kSaturated, .pod_priority = -kSaturated};
  const PodSpec* previous = nullptr;
  for (const auto& [pod, spec] : group.placed) {
    if (std::exchange(previous, spec.get()) == spec.get()) continue;
    const ResolvedPod resolved = catalog.Resolve(*spec, group.ns);
    if (!resolved.invalid.empty()) return;  // A class that was deleted takes nothing from those that run with it.
    highest.priority = std::max(highest.priority, resolved.priority);
    highest.pod_priority = std::max(highest.pod_priority, resolved.pod_priority);
  }
  engine.SetPriorities(id, highest.priority, highest.pod_priority);
}

Workload Roster::Assemble(const std::string& id, const Group& group, const Catalog& catalog) {
  const PodSpec& first = *group.waiting.begin()->second.spec;
  const PodTerms& terms = group.waiting.begin()->second.terms;
  Workload workload{.id = id,
                    .title = group.title,
                    .ns = group.ns,
                    .priority = -kSaturated,
                    .pod_priority = -kSaturated,
                    .arrival = kSaturated,
                    .limit = terms.limit,
                    .kin = terms.kin,
                    .endless = terms.endless};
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
    workload.pod_priority = std::max(workload.pod_priority, resolved.pod_priority);
    workload.may_preempt &= resolved.may_preempt;
    Merge(workload, member.terms);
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
  if (!group.leaving.empty() && group.placed.empty()) {
    Block(workload, Reason::kGangIncomplete,
          fmt::format("{} of {} must first stop", Count(std::ssize(group.leaving), "pod"), group.title));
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
