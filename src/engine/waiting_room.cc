#include "engine/waiting_room.h"

#include <algorithm>

namespace berth {
namespace {

// Large and choosy pods go first, while there is still room to choose from.
auto Difficulty(const PodSet& set) {
  const Demand& demand = set.demand;
  const bool choosy =
      !demand.rules.node_name.empty() || !demand.rules.selector.empty() || !demand.rules.affinity.empty();
  return std::tuple(choosy, demand.cards, demand.share.whole(), demand.link, AmountOf(demand.resources, kCpu),
                    AmountOf(demand.resources, kMemory));
}

}  // namespace

bool Request::WantsGpus() const {
  return std::ranges::any_of(batches, [](const Batch& batch) { return batch.demand.cards > 0; });
}

void WaitingRoom::Add(Workload workload) {
  Remove(workload.id);
  std::ranges::stable_sort(workload.pod_sets, std::greater(), Difficulty);
  Request request{std::move(workload.ns), std::move(workload.queue), workload.suspended};
  if (workload.blocked) request.blocked = {workload.blocked->reason, workload.blocked->message};
  Waiter waiter{std::move(workload.title)};
  for (PodSet& set : workload.pod_sets) {
    request.batches.push_back({std::move(set.demand), std::ssize(set.pods)});
    std::ranges::move(set.pods, std::back_inserter(waiter.pods));
  }
  const auto line = lines_.try_emplace(std::move(request)).first;
  const Turn turn{-workload.priority, workload.arrival, workload.id.size(), workload.id};
  places_[workload.id] = {line, line->second.waiters.emplace(turn, std::move(waiter)).first};
}

void WaitingRoom::Remove(const std::string& id) {
  const auto removed = places_.extract(id);
  if (removed.empty()) return;
  const auto [line, waiter] = removed.mapped();
  line->second.waiters.erase(waiter);
  if (line->second.waiters.empty()) lines_.erase(line);
}

const WaitingRoom::Place* WaitingRoom::Find(const std::string& id) const {
  const auto found = places_.find(id);
  return found == places_.end() ? nullptr : &found->second;
}

}  // namespace berth
