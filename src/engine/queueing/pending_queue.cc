#include "engine/queueing/pending_queue.h"

#include <algorithm>

namespace berth::engine {
namespace {

// Large and constrained pods are placed first, while there is still room to choose from. Those with a pod affinity go
// last, after the pods that they may depend on.
auto Difficulty(const PodSet& set) {
  const Demand& demand = set.demand;
  const bool has_node_rules = !demand.rules.node_name.empty() || !demand.rules.selector.empty() ||
                              !demand.rules.affinity.empty() || !demand.rules.volumes.empty();
  const bool follows = demand.constraints && !demand.constraints->affinity.empty();
  std::string_view largest_part;
  for (const auto& [resource, amount] : demand.resources)
    largest_part = IsPartResource(resource) ? std::string_view(resource) : largest_part;
  return std::tuple(!follows, has_node_rules, Ask::Of(demand).cards, demand.share.whole(), demand.link, largest_part,
                    AmountOf(demand.resources, kCpu), AmountOf(demand.resources, kMemory));
}

std::uint64_t HashOf(const Request& request) {
  const std::hash<std::string> of;
  std::uint64_t hash = Mix(Mix(Mix(of(request.ns), request.priority), of(request.queue)), of(request.similarity_key));
  for (const auto& [demand, count] : request.pod_set_requests) {
    hash =
        Mix(Mix(Mix(hash, count + demand.user), demand.cards), demand.share.memory.value + demand.share.fraction.value);
    hash += demand.claims.hash();
    for (const auto& [resource, amount] : demand.resources) hash = Mix(hash, amount);
    for (const Requirement& requirement : demand.rules.selector) {
      for (const std::string& value : requirement.values) hash = Mix(hash, of(value));
    }
  }
  return hash;
}

Wait WhyQueueIsNeeded(const Policy& policy, const std::string& ns) {
  const auto queues = policy.local_queues.find(ns);
  const Strings names = queues == policy.local_queues.end() ? Strings{} : KeysOf(queues->second);
  return {Reason::kInvalid, names.empty() ? fmt::format("GPUs need a queue here, and namespace {} has none", Quoted(ns))
                                          : fmt::format("GPUs need a queue here, and namespace {} has no default one; "
                                                        "name one of its queues: {}",
                                                        Quoted(ns), Join(names, ", "))};
}

}  // namespace

bool Request::WantsGpus() const {
  return std::ranges::any_of(pod_set_requests,
                             [](const PodSetRequest& pod_set_request) { return pod_set_request.demand.WantsGpus(); });
}

bool Request::SeeksPods() const {
  return std::ranges::any_of(pod_set_requests, [](const PodSetRequest& pod_set_request) {
    return pod_set_request.demand.constraints.seeks();
  });
}

std::int64_t CountMilliGpus(const Request& request) {
  Total milli = 0;
  for (const auto& [demand, count] : request.pod_set_requests) {
    const std::int64_t of_card = demand.share.fraction.value > 0 ? demand.share.fraction.value : kMilli;
    milli += Total{Saturate(Total{demand.cards} * of_card + demand.CountOtherMilliGpus())} * count;
  }
  return Saturate(milli);
}

NewWorkload PendingQueue::Split(Workload&& workload) {
  std::vector<PodSet> sets = std::exchange(workload.pod_sets, {});
  if (sets.size() > 1) std::ranges::stable_sort(sets, std::greater(), Difficulty);
  // Make the pod sets of each pod set group adjacent.
  for (auto set = sets.begin(); set != sets.end(); ++set) {
    if (set->demand.fabric)
      std::stable_partition(set + 1, sets.end(),
                            [&](const PodSet& other) { return other.demand.fabric == set->demand.fabric; });
  }
  NewWorkload new_workload{.pending = {std::move(workload)}};
  const Workload& about = new_workload.pending.about;
  Request& request = new_workload.request;
  request.ns = about.ns;
  request.queue = about.queue;
  request.user = about.user;
  request.similarity_key = about.similarity_key;
  request.priority = about.priority;
  request.preemptor_priority = about.preemptor_priority();
  request.may_preempt = about.may_preempt;
  request.limited = about.limit > Duration(0);
  request.is_service = about.is_service;
  if (about.blocked) request.blocked = {about.blocked->reason, about.blocked->message};
  for (PodSet& set : sets) {
    request.pod_set_requests.emplace_back(std::move(set.demand), std::ssize(set.pods));
    std::ranges::move(set.pods, std::back_inserter(new_workload.pending.pods));
  }
  request.hash = HashOf(request);
  return new_workload;
}

Workload Reassemble(const PendingWorkload& pending) {
  Workload workload = pending.about;
  auto pod = pending.pods.begin();
  for (const auto& [demand, count] : pending.eq_class->request->pod_set_requests) {
    workload.pod_sets.push_back({demand, {pod, pod + count}});
    pod += count;
  }
  return workload;
}

PendingWorkload& PendingQueue::Add(NewWorkload&& new_workload) {
  constexpr size_t kAlwaysKept = 8192;
  if (eq_classes_.size() >= 2 * eq_classes_kept_ + kAlwaysKept) {
    std::erase_if(eq_classes_, [](const auto& entry) { return entry.second.members == 0; });
    eq_classes_kept_ = eq_classes_.size();
  }
  const auto [entry, is_new] = eq_classes_.try_emplace(std::move(new_workload.request));
  EquivalenceClass& eq_class = entry->second;
  if (is_new) {
    eq_class.request = &entry->first;
    FindSubQueue(eq_class);
  }
  PendingWorkload& added = pending_workloads_[new_workload.pending.about.id];
  added = std::move(new_workload.pending);
  added.eq_class = &eq_class;
  if (eq_class.members++ == 0) eq_class.owed_since.reset();
  wanting_gpus_ += eq_class.request->WantsGpus() ? 1 : 0;
  seeking_pods_ += eq_class.request->SeeksPods() ? 1 : 0;
  Enter(added);
  return added;
}

PendingWorkload PendingQueue::Remove(PendingWorkload& pending) {
  if (!pending.aside) Exit(pending);
  --pending.eq_class->members;
  wanting_gpus_ -= pending.eq_class->request->WantsGpus() ? 1 : 0;
  seeking_pods_ -= pending.eq_class->request->SeeksPods() ? 1 : 0;
  PendingWorkload removed{std::move(pending.about), std::move(pending.pods)};
  pending_workloads_.Erase(removed.about.id);
  return removed;
}

void PendingQueue::SetAside(PendingWorkload& pending, bool aside) {
  if (std::exchange(pending.aside, aside) != aside) {
    if (aside) {
      Exit(pending);
    } else {
      Enter(pending);
    }
  }
}

void PendingQueue::Enter(PendingWorkload& pending) {
  EquivalenceClass& eq_class = *pending.eq_class;
  const QueueKey turn(pending);
  const bool leads = eq_class.pending_workloads.empty() || turn < eq_class.pending_workloads.begin()->first;
  if (leads) UnlistEqClass(eq_class);
  eq_class.pending_workloads.emplace_hint(eq_class.pending_workloads.end(), turn, &pending);
  if (leads) ListEqClass(eq_class);
  if (eq_class.request->limited) eq_class.by_limit.emplace(std::pair(pending.about.limit, turn), &pending);
  // A workload that is older or shorter than the rest of its class may start where they were refused.
  if (leads || (eq_class.request->limited && eq_class.by_limit.begin()->second == &pending)) eq_class.refused_at = -1;
}

void PendingQueue::Exit(const PendingWorkload& pending) {
  EquivalenceClass& eq_class = *pending.eq_class;
  const bool leads = &eq_class.first() == &pending;
  if (leads) eq_class.postponement.reset();
  if (leads) UnlistEqClass(eq_class);
  eq_class.pending_workloads.erase(QueueKey(pending));
  eq_class.by_limit.erase({pending.about.limit, QueueKey(pending)});
  if (leads) ListEqClass(eq_class);
}

void PendingQueue::ListEqClass(EquivalenceClass& eq_class) {
  if (eq_class.sub_queue == nullptr || eq_class.pending_workloads.empty()) return;
  if (eq_class.sub_queue->eq_classes.empty()) busy_sub_queues_[eq_class.sub_queue->number] = eq_class.sub_queue;
  SubQueue& sub_queue = *eq_class.sub_queue;
  sub_queue.without_cards += eq_class.request->pod_set_requests.front().demand.cards == 0 ? 1 : 0;
  sub_queue.highest_rank =
      std::max(sub_queue.eq_classes.empty() ? -kSaturated : sub_queue.highest_rank, eq_class.preemptor_rank());
  sub_queue.eq_classes.emplace(eq_class.pending_workloads.begin()->first, &eq_class);
}

void PendingQueue::UnlistEqClass(const EquivalenceClass& eq_class) {
  if (eq_class.sub_queue == nullptr || eq_class.pending_workloads.empty()) return;
  eq_class.sub_queue->without_cards -= eq_class.request->pod_set_requests.front().demand.cards == 0 ? 1 : 0;
  eq_class.sub_queue->eq_classes.erase(eq_class.pending_workloads.begin()->first);
  if (eq_class.sub_queue->eq_classes.empty()) busy_sub_queues_.erase(eq_class.sub_queue->number);
}

RequestFamily* PendingQueue::FindFamily(EquivalenceClass& eq_class) {
  if (eq_class.request->pod_set_requests.size() != 1) return nullptr;
  Request sizeless = *eq_class.request;
  Demand& demand = sizeless.pod_set_requests.front().demand;
  // An amount keeps a trace, since a queue treats a request without a resource differently.
  const auto take = [](std::int64_t& amount) { return std::exchange(amount, std::min<std::int64_t>(amount, 1)); };
  const auto take_resource = [&](const char* resource) {
    const auto found = demand.resources.find(resource);
    return found != demand.resources.end() ? take(found->second) : 0;
  };
  eq_class.size = {take_resource(kCpu), take_resource(kMemory), take(demand.share.memory.value),
                   take(demand.share.fraction.value)};
  eq_class.similarity = StableHash(std::exchange(sizeless.similarity_key, ""));
  sizeless.hash = HashOf(sizeless);
  DropUnshared(families_, families_kept_);
  std::shared_ptr<RequestFamily>& family = families_[std::move(sizeless)];
  eq_class.family = family ? family : family = std::make_shared<RequestFamily>();
  return family.get();
}

void PendingQueue::FindRouteOf(EquivalenceClass& eq_class) const {
  const Request& request = *eq_class.request;
  Route& route = eq_class.route = FindRoute(policy_, request.ns, request.queue);
  if (route.queue == nullptr && !route.blocked) {
    route.is_guest = has_gpu_quota_;
    if (policy_.gpus_need_a_queue && request.WantsGpus()) route.blocked = WhyQueueIsNeeded(policy_, request.ns);
  }
  const bool is_limited = !limits_.empty() && !route.blocked && request.WantsGpus();
  if (auto spent = is_limited ? limits_.FindSpent(eq_class.consumer()) : std::nullopt) {
    if (spent->then_guest) route = {.is_guest = true, .spent_budget = spent->message};
    if (!spent->then_guest) route.blocked = Wait{Reason::kBudget, spent->message};
  }
  if (request.blocked && (!route.blocked || request.blocked->first <= route.blocked->reason))
    route.blocked = Wait{request.blocked->first, request.blocked->second};
}

void PendingQueue::FindSubQueue(EquivalenceClass& eq_class) {
  FindRouteOf(eq_class);
  eq_class.sub_queue = nullptr;
  if (eq_class.route.blocked) return;
  const ClusterQueue* queue = eq_class.route.queue;
  SubQueue sub_queue{static_cast<int>(sub_queues_.size()), queue == nullptr ? kNone : tree_.FindQueue(queue->name)};
  if (queue != nullptr && queue->by_past_use) {
    sub_queue.ns = eq_class.request->ns;
    sub_queue.local_queue = LocalQueueName(eq_class.request->queue);
  }
  if (by_user_ && (queue == nullptr || !queue->strict_fifo)) sub_queue.user = eq_class.request->user;
  sub_queue.of_guests = eq_class.route.is_guest;
  const std::tuple key(sub_queue.queue, sub_queue.ns, sub_queue.local_queue, sub_queue.user, sub_queue.of_guests);
  eq_class.sub_queue = &sub_queues_.try_emplace(key, sub_queue).first->second;
}

void PendingQueue::Reroute() {
  has_gpu_quota_ = policy_.HasGpuQuota();
  busy_sub_queues_.clear();
  sub_queues_.clear();
  std::erase_if(eq_classes_, [](const auto& entry) { return entry.second.members == 0; });
  for (auto& [request, eq_class] : eq_classes_) {
    eq_class.candidates.reset();
    eq_class.quota_judged_at = 0;
    eq_class.candidates_of_arrivals.reset();
    eq_class.next_search.reset();
    eq_class.postponement.reset();
    eq_class.next_reservation = {};
    FindSubQueue(eq_class);
    ListEqClass(eq_class);
  }
}

const FlavorCandidates& PendingQueue::MakeCandidatesFor(EquivalenceClass& eq_class) {
  return eq_class.candidates.emplace(
      MakeCandidates(policy_, tree_, eq_class.sub_queue->queue, eq_class.request->pod_set_requests, placer_));
}

std::vector<PendingWorkload*> PendingQueue::InOrder() const {
  std::vector<std::pair<QueueKey, PendingWorkload*>> turns;
  for (const auto& [request, eq_class] : eq_classes_)
    turns.insert(turns.end(), eq_class.pending_workloads.begin(), eq_class.pending_workloads.end());
  std::ranges::sort(turns, [](const auto& a, const auto& b) { return a.first < b.first; });
  std::vector<PendingWorkload*> pending_workloads;
  pending_workloads.reserve(turns.size());
  for (const auto& [turn, pending] : turns) pending_workloads.push_back(pending);
  return pending_workloads;
}

}  // namespace berth::engine
