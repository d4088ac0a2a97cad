#include "engine/admitted_workloads.h"

#include <algorithm>

namespace berth::engine {
namespace {

VictimKey KeyInQueue(const AdmittedWorkload& admitted) {
  return VictimKeyOf(admitted, admitted.queue == kNone ? admitted.rank_by_class() : admitted.about.priority);
}

// Losses are counted in whole minutes, so a shorter period is as good as none.
bool SavesPeriodically(const AdmittedWorkload& admitted) {
  return admitted.about.checkpoint_every > std::chrono::minutes(1);
}

std::pair<Time, std::int64_t> NextCheckpointOf(const AdmittedWorkload& admitted) {
  return {admitted.unsaved_since + *admitted.about.checkpoint_every, admitted.serial};
}

}  // namespace

VictimKey VictimKeyOf(const AdmittedWorkload& admitted, std::int64_t priority) {
  return {priority, -admitted.unsaved_since.time_since_epoch(), -admitted.about.arrival, -admitted.serial};
}

std::int64_t AdmittedWorkload::CountMilliGpus() const {
  Total milli = 0;
  for (const AssignedPod* pod : pods) milli += pod->milli_gpus;
  return Saturate(milli);
}

bool AdmittedWorkload::BudgetsAllowEviction() const {
  if (!guarded) return true;
  bool allowed = true;
  for (const AssignedPod* pod : pods) {
    if (pod->leaving != 0) continue;
    pod->SpendBudgets(1);
    allowed &= std::ranges::all_of(pod->budgets, [](const DisruptionBudget& budget) { return *budget >= 0; });
  }
  for (const AssignedPod* pod : pods) pod->SpendBudgets(pod->leaving != 0 ? 0 : -1);
  return allowed;
}

void AdmittedWorkloads::SetLimit(AdmittedWorkload& admitted, Duration limit, Time now) {
  Amend(admitted, [&](AdmittedWorkload& same) {
    same.about.limit = limit;
    Expect(same, now);
  });
}

AdmittedWorkload& AdmittedWorkloads::Open(Workload&& about, MemberId queue, bool is_guest, Time started, Time now) {
  if (!about.eviction_group.empty()) about.id = about.eviction_group;
  AdmittedWorkload& named = workloads_[about.id];
  // Pods in different queues form separate workloads, or a pod could escape its own queue's preemption rules.
  AdmittedWorkload& admitted =
      named.serial == 0 || named.queue == queue ? named : workloads_[about.id += " in " + std::to_string(queue)];
  if (admitted.serial != 0) return admitted;
  admitted.about = std::move(about);
  admitted.started = admitted.seniority = started;
  admitted.queue = queue;
  admitted.is_guest = is_guest;
  admitted.serial = ++serials_;
  Expect(admitted, now);
  return admitted;
}

void AdmittedWorkloads::Expect(AdmittedWorkload& admitted, Time now) const {
  constexpr Duration kLeastGuess = std::chrono::minutes(30);
  const Duration age = now - admitted.started;
  const auto likely = durations_.Likely(admitted.about, age);
  admitted.end_is_guessed = !likely;
  admitted.expected_end = likely ? std::max(admitted.started + likely->length, now) : now + std::max(age, kLeastGuess);
}

AssignedPod& AdmittedWorkloads::Add(AdmittedWorkload& admitted, AssignedPod&& assigned_pod, bool leaving) {
  AssignedPod& added = pods_[assigned_pod.pod];
  added = std::move(assigned_pod);
  added.admitted = &admitted;
  movable_ += added.mobility ? 1 : 0;
  added.place = admitted.pods.size();
  admitted.pods.push_back(&added);
  by_node_[added.allocation.node].push_back(&added);
  if (!added.submitted_as.empty()) ++grouped_pods_[added.submitted_as];
  if (admitted.staying++ == 0) List(admitted);
  if (leaving) MarkLeaving(added);
  return added;
}

void AdmittedWorkloads::MarkLeaving(AssignedPod& assigned_pod) {
  assigned_pod.leaving = ++serials_;
  terminating_.emplace(assigned_pod.leaving, &assigned_pod);
  if (--assigned_pod.admitted->staying == 0) Unlist(*assigned_pod.admitted);
}

void AdmittedWorkloads::Remove(AssignedPod& assigned_pod) {
  AdmittedWorkload& admitted = *assigned_pod.admitted;
  if (assigned_pod.leaving != 0) {
    terminating_.erase(assigned_pod.leaving);
  } else if (--admitted.staying == 0) {
    Unlist(admitted);
  }
  SetMobility(assigned_pod, nullptr);
  admitted.pods.back()->place = assigned_pod.place;
  admitted.pods[assigned_pod.place] = admitted.pods.back();
  admitted.pods.pop_back();
  if (admitted.pods.empty()) workloads_.Erase(admitted.about.id);
  std::vector<AssignedPod*>& on_node = by_node_[assigned_pod.allocation.node];
  std::erase(on_node, &assigned_pod);
  if (on_node.empty()) by_node_.Erase(assigned_pod.allocation.node);
  if (const std::string& id = assigned_pod.submitted_as; !id.empty() && --grouped_pods_[id] == 0)
    grouped_pods_.Erase(id);
  pods_.Erase(assigned_pod.pod);
}

bool AdmittedWorkloads::NoteCheckpoints(Time now) {
  now_ = now;
  const bool any = next_checkpoint() <= now;
  while (next_checkpoint() <= now) Amend(*by_next_checkpoint_.begin()->second, [](AdmittedWorkload& /*same*/) {});
  return any;
}

void AdmittedWorkloads::List(AdmittedWorkload& admitted) {
  admitted.unsaved_since = admitted.about.checkpoint_every ? kFarFuture : admitted.seniority;
  if (SavesPeriodically(admitted)) {
    admitted.unsaved_since = now_ - UnsavedPartOf(now_ - admitted.started, admitted.about.checkpoint_every);
    by_next_checkpoint_.emplace(NextCheckpointOf(admitted), &admitted);
  }
  if (std::ssize(by_queue_) <= admitted.queue + 1) by_queue_.resize(admitted.queue + 2);
  // A new workload usually belongs at the hinted end.
  ByVictimKey& queue = by_queue_[admitted.queue + 1];
  queue.emplace_hint(queue.begin(), KeyInQueue(admitted), &admitted);
  by_pod_priority_.emplace_hint(by_pod_priority_.begin(), VictimKeyOf(admitted, admitted.rank_by_class()), &admitted);
  if (!admitted.about.is_service)
    by_end_.emplace_hint(by_end_.end(), std::pair(admitted.expected_end, admitted.serial), &admitted);
}

void AdmittedWorkloads::Unlist(const AdmittedWorkload& admitted) {
  by_queue_[admitted.queue + 1].erase(KeyInQueue(admitted));
  by_pod_priority_.erase(VictimKeyOf(admitted, admitted.rank_by_class()));
  if (SavesPeriodically(admitted)) by_next_checkpoint_.erase(NextCheckpointOf(admitted));
  by_end_.erase({admitted.expected_end, admitted.serial});
}

std::vector<AssignedPod*> AdmittedWorkloads::All() const {
  std::vector<AssignedPod*> all;
  all.reserve(pods_.size());
  for (auto admitted = by_pod_priority_.rbegin(); admitted != by_pod_priority_.rend(); ++admitted)
    std::ranges::copy_if(admitted->second->pods, std::back_inserter(all),
                         [](const AssignedPod* pod) { return !pod->leaving; });
  for (const auto& [place, terminating_pod] : terminating_) all.push_back(terminating_pod);
  return all;
}

const std::vector<AssignedPod*>& AdmittedWorkloads::On(const std::string& node) const {
  static const std::vector<AssignedPod*> kNobody;
  const auto* found = by_node_.Find(node);
  return found == nullptr ? kNobody : *found;
}

const AdmittedWorkloads::ByVictimKey& AdmittedWorkloads::In(MemberId queue) const {
  static const ByVictimKey kNobody;
  return queue + 1 < std::ssize(by_queue_) ? by_queue_[queue + 1] : kNobody;
}

const AdmittedWorkloads::ByEnd& AdmittedWorkloads::ByExpectedEnd(Time now) {
  while (!by_end_.empty() && by_end_.begin()->first.first < now) {
    auto overdue = by_end_.extract(by_end_.begin());
    Expect(*overdue.mapped(), now);
    overdue.key().first = overdue.mapped()->expected_end;
    by_end_.insert(std::move(overdue));
  }
  return by_end_;
}

}  // namespace berth::engine
