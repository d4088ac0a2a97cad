#include "scheduler/workload_builder.h"

#include <algorithm>
#include <ranges>

#include "workloads/sets.h"

namespace berth::scheduler {
namespace {

using Placeholder = workloads::Membership::Placeholder;

void Merge(Workload& gang, const SchedulingInfo& member) {
  gang.arrival = std::min(gang.arrival, member.arrival);
  gang.since = std::max(gang.since, member.since);
  gang.limit = std::min(gang.limit, member.limit) == Duration(0) ? Duration(0) : std::max(gang.limit, member.limit);
  gang.nominated |= member.nominated;
}

std::vector<const Node*> NodesOf(const engine::Fleet& fleet) {
  std::vector<const Node*> nodes;
  for (const engine::NodeState* state : fleet.nodes()) nodes.push_back(state->node.get());
  return nodes;
}

// Marks the workload as blocked. Of several reasons, the earliest in the Reason enum wins.
void Block(Workload& workload, Reason reason, std::string message) {
  if (!workload.blocked || reason < workload.blocked->reason) workload.blocked = Wait{reason, std::move(message)};
}

}  // namespace

WorkloadBuilder::Group& WorkloadBuilder::Join(const workloads::PodInfo& pod) {
  Remove(PodId(pod.key));
  WorkloadName identity = NameWorkloadOf(pod.object, pod.membership);
  group_of_[PodId(pod.key)] = identity.id;
  touched_.insert(identity.id);
  const std::string eviction_group = sets_stop_whole_ ? EvictionGroupOf(pod.membership) : "";
  return groups_.try_emplace(identity.id, pod.key.ns, std::move(identity.title), eviction_group).first->second;
}

WorkloadBuilder::Placed WorkloadBuilder::Describe(workloads::PodInfo& pod) {
  constexpr std::uint64_t kSpecsKept = 4096;
  // On a cluster nothing makes a pod without an owner again, and a gang would have to move as one.
  const bool may_move = CheckpointPeriodOf(pod) && !pod.spec.refuses_moves && !pod.spec.has_claims() &&
                        (pod.membership.owner || !sets_stop_whole_) && pod.membership.pod_group.empty() &&
                        pod.membership.role.empty();
  constraints_changed_ |= constraints_cache_.Note(pod.spec.constraints);
  std::weak_ptr<const manifest::PodSpec>& last =
      specs_[StableHash(pod.membership.owner ? pod.membership.owner->name : "") % kSpecsKept];
  std::shared_ptr<const manifest::PodSpec> shared = last.lock();
  if (!shared || *shared != pod.spec) last = shared = std::make_shared<const manifest::PodSpec>(std::move(pod.spec));
  const workloads::Integration* kind = pod.membership.role_size && pod.membership.owner
                                           ? workloads::FindIntegration(pod.membership.owner->kind)
                                           : nullptr;
  return {std::move(shared),
          PackLabels(pod.object),
          pod.is_leaving,
          false,
          workloads::RankOf(pod.object),
          StableHash(pod.membership.role),
          pod.membership.role_size,
          pod.membership.placeholder,
          kind != nullptr && kind->spares_stop_alone,
          may_move};
}

void WorkloadBuilder::SetWaiting(workloads::PodInfo pod, Time now, std::optional<Wait> held) {
  pod.error = WhyInvalid(pod);
  if (!pod.error.empty()) held = Wait{Reason::kInvalid, pod.error};
  if (const std::string& unmet = AnnotationOf(pod.object, kAwaitsAnnotation); !held && !unmet.empty())
    held = Wait{Reason::kDependency, unmet};
  const bool has_claims = !pod.spec.claims.empty() || pod.spec.has_claims();
  SchedulingInfo info = SchedulingInfoOf(pod, now);
  Placed described = Describe(pod);
  described.is_pinned = !described.spec->rules.node_name.empty();
  Join(pod).waiting[PodId(pod.key)] = {std::move(described), std::move(held), std::move(info)};
  if (has_claims) claimants_.insert(group_of_.at(PodId(pod.key)));
}

void WorkloadBuilder::SetPlaced(workloads::PodInfo pod) {
  // Drop a placed pod's images, commands and environment: they no longer matter, and are most of its size.
  for (manifest::Container& container : pod.spec.containers)
    container = {.role = container.role, .requests = container.requests};
  Placed described = Describe(pod);
  // Only while it waited could one tell whether its nodeName was its owner's choice.
  if (const std::string* id = WorkloadOf(PodId(pod.key)); id != nullptr && described.may_move) {
    const auto before = groups_.at(*id).placed.find(PodId(pod.key));
    described.is_pinned = before != groups_.at(*id).placed.end() && before->second.is_pinned;
  }
  described.is_pinned |= pod.object["status"]["pinned"].IsTrue();
  Join(pod).placed[PodId(pod.key)] = std::move(described);
}

void WorkloadBuilder::SetSucceeded(const workloads::PodInfo& pod) {
  // A Job says how many pods it still wants, so only pod groups and sets need to remember this one.
  if (pod.membership.pod_group.empty() && pod.membership.role.empty()) return Remove(PodId(pod.key));
  Join(pod).succeeded.insert(PodId(pod.key));
}

void WorkloadBuilder::MarkPlaced(const std::string& pod) {
  Group& group = groups_.at(group_of_.at(pod));
  const Placed& placed = group.placed[pod] = std::move(group.waiting.extract(pod).mapped().pod);
  group.holds_room |= placed.placeholder != Placeholder::kNone;
  if (group.waiting.empty()) {
    spares_due_.erase(group_of_.at(pod));
  } else {
    spares_due_.insert(group_of_.at(pod));
  }
}

void WorkloadBuilder::Remove(const std::string& pod) {
  const auto entry = group_of_.extract(pod);
  if (entry.empty()) return;
  Group& group = groups_.at(entry.mapped());
  group.waiting.erase(pod);
  group.placed.erase(pod);

  group.succeeded.erase(pod);
  touched_.insert(entry.mapped());
}

void WorkloadBuilder::TouchAll() {
  for (const auto& [id, group] : groups_) touched_.insert(id);
}

void WorkloadBuilder::TouchPod(const std::string& pod) {
  if (const std::string* id = WorkloadOf(pod)) touched_.insert(*id);
}

void WorkloadBuilder::TouchPodGroup(const ObjectKey& key) {
  const std::string prefix = key.ns + "/group/";
  for (auto group = groups_.lower_bound(prefix); group != groups_.end() && group->first.starts_with(prefix); ++group) {
    if (group->first.ends_with("/" + key.name)) touched_.insert(group->first);
  }
}

void WorkloadBuilder::TouchClaimants() { touched_.insert(claimants_.begin(), claimants_.end()); }

const std::string* WorkloadBuilder::WorkloadOf(const std::string& pod) const {
  const auto found = group_of_.find(pod);
  return found == group_of_.end() ? nullptr : &found->second;
}

void WorkloadBuilder::Flush(engine::Engine& engine) {
  if (std::exchange(constraints_changed_, false)) {
    TouchAll();
    for (auto& [id, group] : groups_) {
      for (auto& [pod, placed] : group.placed) placed.told = false;
    }
  }
  touched_.merge(std::exchange(spares_due_, {}));
  for (const std::string& id : std::exchange(touched_, {})) {
    Group& group = groups_.at(id);
    TellOfPlaced(id, group, engine);
    if (!group.waiting.empty()) Submit(id, group, engine);
    group.holds_room = group.holds_room && std::ranges::any_of(group.placed, [](const auto& pod) {
                         return pod.second.placeholder != Placeholder::kNone;
                       });
    if (!group.waiting.empty()) continue;
    engine.Withdraw(id);
    claimants_.erase(id);
    if (group.placed.empty() && group.succeeded.empty()) groups_.erase(id);
  }
}

WorkloadBuilder::Selection WorkloadBuilder::Select(const Group& group) const {
  const manifest::PodGroupName& name = group.waiting.begin()->second.pod.spec->group;
  Selection selection{catalog_.SizeOf(name, group.ns).value_or(0)};
  const auto needed_in_role = [&](const Placed& pod) {
    return name.is_minimum ? std::optional(std::max<std::int64_t>(selection.size - std::ssize(group.succeeded), 0))
                           : pod.role_size;
  };
  std::map<std::uint64_t, std::int64_t> members;
  std::vector<std::tuple<std::int64_t, size_t, const std::string*>> elastic;  // Rank, name length, name.
  for (const auto& [id, member] : group.waiting) {
    if (needed_in_role(member.pod)) elastic.emplace_back(member.pod.rank, id.size(), &id);
  }
  if (elastic.empty() || selection.size == 0) return selection;
  for (const auto& [id, pod] : group.placed) members[pod.role] += pod.leaving ? 0 : 1;
  std::ranges::stable_sort(elastic, {}, [](const auto& pod) { return std::pair(get<0>(pod), get<1>(pod)); });
  for (const auto& [rank, length, id] : elastic) {
    const Placed& pod = group.waiting.at(*id).pod;
    if (++members[pod.role] > needed_in_role(pod)) selection.spares.insert(*id);
  }
  return selection;
}

void WorkloadBuilder::Submit(const std::string& id, Group& group, engine::Engine& engine) {
  const Selection selection = Select(group);
  const bool has_started = !group.succeeded.empty() ||
                           std::ranges::any_of(group.placed, [](const auto& pod) { return !pod.second.leaving; });
  if (!has_started || selection.spares.size() < group.waiting.size())
    return engine.Submit(Assemble(id, group, selection, engine));
  for (const std::string& pod : selection.spares) {
    const std::string evicted_with = group.waiting.at(pod).pod.stops_alone_as_spare ? "" : group.eviction_group;
    Group& own = groups_.try_emplace(pod, group.ns, group.title, evicted_with).first->second;
    Member& member = own.waiting.insert(group.waiting.extract(pod)).position->second;
    manifest::PodSpec alone = *member.pod.spec;
    alone.group = {};
    if (!alone.claims.empty() || alone.has_claims()) claimants_.insert(pod);
    member.pod.spec = std::make_shared<const manifest::PodSpec>(std::move(alone));
    group_of_.at(pod) = pod;
    engine.Submit(Assemble(pod, own, {}, engine));
  }
}

// What the pod's replacement would ask for. Nothing if it could not start.
manifest::VolumeNeeds WorkloadBuilder::VolumeNeedsOf(const manifest::PodSpec& spec, const std::string& ns,
                                                     const engine::Engine& engine) const {
  return storage_.Resolve(ns, spec.claims, [&] { return NodesOf(engine.fleet()); });
}

SharedPodConstraints WorkloadBuilder::ConstraintsOfFuturePod(const workloads::PodInfo& pod,
                                                             std::vector<Attachment> volumes) const {
  PodConstraintsCache wider = constraints_cache_;
  wider.Note(pod.spec.constraints);
  return wider.Of(pod.spec.constraints, pod.key.ns, PackLabels(pod.object), std::move(volumes));
}

void WorkloadBuilder::KeepLabelsSelectedBy(const PodConstraints& terms) {
  if (!PodConstraintsCache(constraints_cache_).Note(terms)) return;
  Labels in_use;
  for (const Group& group : groups_ | std::views::values) {
    for (const Placed& pod : group.placed | std::views::values) in_use.merge(UnpackLabels(pod.labels));
    for (const Member& member : group.waiting | std::views::values) in_use.merge(UnpackLabels(member.pod.labels));
  }
  constraints_changed_ |= constraints_cache_.Note(terms, &in_use);
}

std::optional<Demand> WorkloadBuilder::DemandElsewhere(const Group& group, const Placed& pod,
                                                       const engine::Engine& engine) const {
  manifest::ResolvedPod resolved = catalog_.Resolve(*pod.spec, group.ns);
  const manifest::VolumeNeeds volumes = VolumeNeedsOf(*pod.spec, group.ns, engine);
  if (!resolved.invalid.empty() || volumes.blocked) return std::nullopt;
  resolved.demand.rules.node_name.clear();
  resolved.demand.rules.volumes = volumes.rules;
  resolved.demand.constraints = constraints_cache_.Of(pod.spec->constraints, group.ns, pod.labels, volumes.attachments);
  return resolved.demand;
}

void WorkloadBuilder::TellOfPlaced(const std::string& id, Group& group, engine::Engine& engine) const {
  manifest::ResolvedPod highest{.priority = -kSaturated, .pod_priority = -kSaturated};
  const manifest::PodSpec* previous = nullptr;
  bool valid = true;  // Running pods keep their priority if their priority class is deleted.
  for (auto& [pod, placed] : group.placed) {
    const manifest::PodSpec& spec = *placed.spec;
    if (!std::exchange(placed.told, true)) {
      engine.SetConstraints(pod, constraints_cache_.Of(spec.constraints, group.ns, placed.labels,
                                                       storage_.AttachmentsOf(group.ns, spec.claims)));
      engine.SetMovable(pod,
                        placed.may_move && !placed.is_pinned ? DemandElsewhere(group, placed, engine) : std::nullopt);
    }
    if (placed.leaving || std::exchange(previous, &spec) == &spec) continue;
    const manifest::ResolvedPod resolved = catalog_.Resolve(spec, group.ns);
    valid &= resolved.invalid.empty();
    highest.priority = std::max(highest.priority, resolved.priority);
    highest.pod_priority = std::max(highest.pod_priority, resolved.pod_priority);
  }
  if (valid && previous != nullptr)
    engine.SetPriorities(group.eviction_group.empty() ? id : group.eviction_group, highest.priority,
                         highest.pod_priority);
}

GangPeers WorkloadBuilder::PeersIn(const Group& group, const engine::Engine& engine) {
  GangPeers peers;
  if (group.placed.empty()) return peers;
  const auto add = [&](const Placed& pod, const std::string& node) {
    if (pod.spec->fabric || WantsGpus(*pod.spec) || pod.spec->has_claims()) peers.Add(pod.spec->fabric, pod.rank, node);
  };
  for (const auto& [id, member] : group.waiting) add(member.pod, "");
  for (const auto& [id, pod] : group.placed) {
    if (const Allocation* held = engine.AllocationOf(id); held != nullptr && !pod.leaving) add(pod, held->node);
  }
  return peers;
}

Demand WorkloadBuilder::WithClaims(const std::string& pod, const Placed& member, Demand demand, GangPeers& peers,
                                   const engine::Engine& engine, Workload& workload) const {
  demand.fabric = peers.Narrow(member.spec->fabric, member.rank);
  const std::string beside = demand.fabric ? demand.fabric->beside : "";
  if (const auto wait = claims_.AddToWaiting(pod, demand, engine.fleet())) Block(workload, wait->reason, wait->message);
  if (demand.fabric) demand.fabric->beside = beside;
  return demand;
}

Workload WorkloadBuilder::Assemble(const std::string& id, const Group& group, const Selection& selection,
                                   const engine::Engine& engine) const {
  const manifest::PodSpec& first = *group.waiting.begin()->second.pod.spec;
  const SchedulingInfo& info = group.waiting.begin()->second.info;
  Workload workload{.id = id,
                    .title = group.title,
                    .eviction_group = group.eviction_group,
                    .ns = group.ns,
                    .priority = -kSaturated,
                    .pod_priority = -kSaturated,
                    .preemptor_priority_cap = -kSaturated,
                    .arrival = kSaturated,
                    .limit = info.limit,
                    .checkpoint_every = info.checkpoint_every,
                    .similarity_key = info.similarity_key,
                    .is_service = info.is_service,
                    .foreign = catalog_.ignores_queues()};
  const manifest::PodSpec* resolved_spec = nullptr;
  manifest::ResolvedPod resolved;
  manifest::VolumeNeeds volumes;
  GangPeers peers = PeersIn(group, engine);
  std::map<Demand, std::vector<std::tuple<std::int64_t, size_t, std::string>>> sets;  // Rank, name length, name.
  for (const auto& [pod, member] : group.waiting) {
    if (selection.spares.contains(pod) && selection.spares.size() < group.waiting.size()) continue;
    const manifest::PodSpec& spec = *member.pod.spec;
    if (resolved_spec != &spec) {
      resolved = catalog_.Resolve(spec, group.ns);
      volumes = VolumeNeedsOf(spec, group.ns, engine);
      resolved.demand.rules.volumes = volumes.rules;
      if (const auto wait = claims_.AddExtendedGpus(spec, resolved.demand, engine.fleet()))
        resolved.invalid = wait->message;
    }
    if (resolved_spec == nullptr) std::tie(workload.queue, workload.user) = std::tie(resolved.queue, resolved.user);
    workload.grace = std::max<Duration>(workload.grace, Seconds(spec.grace_seconds));
    resolved_spec = &spec;
    resolved.demand.constraints =
        constraints_cache_.Of(spec.constraints, group.ns, member.pod.labels, volumes.attachments);
    if (spec.fabric || resolved.demand.cards > 0) resolved.demand.fabric = peers.Narrow(spec.fabric, member.pod.rank);
    if (member.held) Block(workload, member.held->reason, member.held->message);
    auto& set = spec.has_claims() ? sets[WithClaims(pod, member.pod, resolved.demand, peers, engine, workload)]
                                  : sets[resolved.demand];
    set.emplace_back(member.pod.rank, pod.size(), pod);
    workload.priority = std::max(workload.priority, resolved.priority);
    workload.pod_priority = std::max(workload.pod_priority, resolved.pod_priority);
    workload.preemptor_priority_cap = std::max(workload.preemptor_priority_cap, resolved.preemptor_priority_cap);
    workload.may_preempt &= resolved.may_preempt;
    Merge(workload, member.info);

    if (const auto wait = workloads::WhySuspended(member.info.suspension, catalog_, spec, group.ns))
      Block(workload, wait->reason, wait->message);
    if (!resolved.invalid.empty()) Block(workload, Reason::kInvalid, resolved.invalid);
    if (volumes.blocked) Block(workload, volumes.blocked->reason, volumes.blocked->message);
    if (resolved.queue != workload.queue || spec.group.size != first.group.size) {
      Block(workload, Reason::kInvalid,
            fmt::format("the pods of {} differ in their queue or their total count; make them agree", group.title));
    }
    if (!spec.gates.empty()) {
      Block(workload, Reason::kHeld,
            fmt::format("it has the scheduling gate {}; remove that to let it start", Quoted(spec.gates.front())));
    }
  }
  if (const auto size = catalog_.SizeOf(first.group, group.ns); !size)
    Block(workload, Reason::kGangIncomplete, size.error().message);
  CheckComplete(group, selection, workload);
  for (auto& [demand, pods] : sets) {
    std::ranges::sort(pods);
    Strings& in_order = workload.pod_sets.emplace_back(demand).pods;
    for (auto& pod : pods) in_order.push_back(std::move(std::get<std::string>(pod)));
  }
  return workload;
}

void WorkloadBuilder::CheckComplete(const Group& group, const Selection& selection, Workload& workload) {
  const auto is_for_lost_pod = [](const auto& member) {
    return member.second.pod.placeholder == Placeholder::kForLostPod;
  };
  if (group.holds_room || std::ranges::any_of(group.waiting, is_for_lost_pod)) {
    workload.nominated = true;
    return;
  }
  const std::int64_t size = selection.size;
  const std::int64_t leaving = std::ranges::count_if(group.placed, [](const auto& pod) { return pod.second.leaving; });
  const std::int64_t staying = std::ssize(group.placed) - leaving;
  if (leaving > 0 && staying == 0)
    Block(workload, Reason::kGangIncomplete,
          fmt::format("{} of {} must first stop", Count(leaving, "pod"), group.title));
  // Earlier complete runs of a group with the same name do not count.
  const std::int64_t succeeded = std::ssize(group.succeeded) % std::max<std::int64_t>(size, 1);
  if (const auto present = std::ssize(group.waiting) - std::ssize(selection.spares) + staying + succeeded;
      present < size) {
    Block(workload, Reason::kGangIncomplete,
          fmt::format("{} has {} of its {} pods; create the rest", group.title, present, size));
  }
  workload.nominated |= staying > 0 && size > 0;  // The running members sit idle until the rest start.
}

}  // namespace berth::scheduler
