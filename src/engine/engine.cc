#include "engine/engine.h"

#include <algorithm>
#include <queue>

#include "engine/explanation/diagnosis.h"

namespace berth {

void Engine::SetPolicy(Policy policy) {
  policy_ = std::move(policy);
  NoteOpening();
}

void Engine::SetNode(Node node) {
  const auto shared = std::make_shared<const Node>(node);
  fleet_.Set(shared);
  if (const auto pods = pods_by_node_.find(node.name); pods != pods_by_node_.end()) {
    for (const std::string& pod : pods->second) fleet_.Take(allocations_.at(pod));
  }
  for (Card& card : node.cards) {
    card.outside.clear();
    card.fault.clear();
  }
  vacant_.Set(node == *shared ? shared : std::make_shared<const Node>(std::move(node)));
  NoteOpening();
}

void Engine::RemoveNode(const std::string& name) {
  fleet_.Remove(name);
  vacant_.Remove(name);
  ++changes_;
}

void Engine::Adopt(const std::string& pod, Allocation allocation) {
  if (const auto held = allocations_.find(pod); held != allocations_.end() && held->second == allocation) return;
  Release(pod);
  fleet_.Take(allocation);
  ledger_.Take(allocation);
  Record(pod, std::move(allocation));
}

void Engine::Record(const std::string& pod, Allocation allocation) {
  pods_by_node_[allocation.node].insert(pod);
  allocations_[pod] = std::move(allocation);
  ++changes_;
}

void Engine::Release(const std::string& pod) {
  const auto released = allocations_.extract(pod);
  if (released.empty()) return;
  const Allocation& allocation = released.mapped();
  fleet_.Release(allocation);
  ledger_.Release(allocation);
  const auto neighbours = pods_by_node_.find(allocation.node);
  neighbours->second.erase(pod);
  if (neighbours->second.empty()) pods_by_node_.erase(neighbours);
  NoteOpening();
}

Route Engine::RouteOf(const Request& request) const {
  Route route = FindRoute(policy_, request.ns, request.queue, request.suspended);
  if (policy_.gpus_need_a_queue && route.queue == nullptr && !route.blocked && request.WantsGpus()) {
    route.blocked =
        Wait{Reason::kInvalid, fmt::format("GPUs need a queue here, and namespace {} has no default one; name one "
                                           "of those that `berth get localqueues -A` lists",
                                           Quoted(request.ns))};
  }
  if (request.blocked && (!route.blocked || request.blocked->first <= route.blocked->reason)) {
    route.blocked = Wait{request.blocked->first, request.blocked->second};
  }
  return route;
}

Plan Engine::Decide(Waits waits) {
  const auto later = [](const Place& a, const Place& b) { return a.waiter->first > b.waiter->first; };
  std::priority_queue<Place, std::vector<Place>, decltype(later)> turns(later);
  for (auto line = waiting_.lines().begin(); line != waiting_.lines().end(); ++line) {
    turns.push({line, line->second.waiters.begin()});
  }

  Plan plan;
  std::map<const ClusterQueue*, const std::string*> stuck_heads;  // Of StrictFIFO queues.
  while (!turns.empty()) {
    const Place place = turns.top();
    turns.pop();
    const Place next{place.line, std::next(place.waiter)};
    const bool has_next = next.waiter != place.line->second.waiters.end();
    const Route route = RouteOf(place.line->first);
    const auto head = stuck_heads.find(route.queue);
    const std::string* ahead = head == stuck_heads.end() ? nullptr : head->second;

    const bool started = !route.blocked && ahead == nullptr && TryToStart(place, route.queue, plan);
    if (has_next && (started || waits == Waits::kList)) turns.push(next);
    if (started) continue;
    if (!route.blocked && route.queue != nullptr && route.queue->strict_fifo) {
      stuck_heads.emplace(route.queue, &place.waiter->second.title);
    }
    if (const auto wait = waits == Waits::kList ? WhyWaiting(place, route, ahead) : std::nullopt) {
      for (const std::string& pod : place.waiter->second.pods) plan.waits[pod] = *wait;
    }
  }
  return plan;
}

bool Engine::TryToStart(const Place& place, const ClusterQueue* queue, Plan& plan) {
  auto& [request, line] = *place.line;
  // A gang is placed greedily, so even a start elsewhere can change whether it fits.
  const bool gang = place.waiter->second.pods.size() > 1;
  if (line.refused_at >= (gang ? changes_ : opened_at_)) return false;
  Trial trial(fleet_, ledger_);
  if (!Admit(trial, policy_, queue, request.batches, nullptr)) {
    line.refused_at = changes_;
    return false;
  }
  auto pod = place.waiter->second.pods.begin();
  for (Allocation& allocation : trial.Commit()) {
    plan.starts.emplace_back(*pod, allocation);
    Record(*pod++, std::move(allocation));
  }
  waiting_.Remove(std::string(place.waiter->first.workload));
  return true;
}

std::optional<Wait> Engine::WhyWaiting(const Place& place, const Route& route, const std::string* ahead) {
  if (route.blocked) return route.blocked;
  auto& [request, line] = *place.line;
  if (line.diagnosed_at != changes_) {
    line.diagnosis = Diagnose({policy_, fleet_, vacant_, ledger_}, route.queue, request.batches);
    line.diagnosed_at = changes_;
  }
  if (line.diagnosis || ahead == nullptr) return line.diagnosis;
  return Wait{Reason::kOrder, fmt::format("it fits, but {} is ahead of it in queue {}, which is StrictFIFO", *ahead,
                                          Quoted(route.queue->name))};
}

std::optional<Wait> Engine::Explain(const std::string& workload) {
  const Place* place = waiting_.Find(workload);
  if (place == nullptr) return std::nullopt;
  const Route route = RouteOf(place->line->first);
  if (auto wait = WhyWaiting(*place, route, nullptr); wait || route.queue == nullptr || !route.queue->strict_fifo) {
    return wait;
  }
  auto head = place->waiter;
  for (auto& [request, line] : waiting_.lines()) {
    if (line.waiters.begin()->first > head->first) continue;
    const Route other = RouteOf(request);
    if (other.queue == route.queue && !other.blocked) head = line.waiters.begin();
  }
  return WhyWaiting(*place, route, head == place->waiter ? nullptr : &head->second.title);
}

std::map<std::string, std::int64_t> Engine::CountWaiting() const {
  std::map<std::string, std::int64_t> counts;
  for (const auto& [request, line] : waiting_.lines()) {
    const ClusterQueue* queue = RouteOf(request).queue;
    counts[queue == nullptr ? "" : queue->name] += std::ssize(line.waiters);
  }
  return counts;
}

bool Engine::WaitsForGpus() const {
  return std::ranges::any_of(waiting_.lines(), [](const auto& line) { return line.first.WantsGpus(); });
}

const ClusterQueue* Engine::QueueOf(const std::string& workload) const {
  const Place* place = waiting_.Find(workload);
  return place == nullptr ? nullptr : RouteOf(place->line->first).queue;
}

}  // namespace berth
