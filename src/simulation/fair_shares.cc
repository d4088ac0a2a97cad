#include "simulation/fair_shares.h"

#include <algorithm>

namespace berth::simulation {

FairShares::FairShares(const Policy& policy, double gpus) : gpus_(gpus) {
  constexpr double kLeastWeight = 1e-9;
  for (const auto& [name, queue] : policy.cluster_queues) {
    Team& team = teams_[name];
    team.weight = std::max(static_cast<double>(queue.membership.weight_milli.value_or(kMilli)), kLeastWeight);
    for (const ResourceGroup& group : queue.groups) {
      for (const FlavorQuota& quota : group.flavors)
        team.quota += static_cast<double>(MilliGpusIn(quota.nominal)) / kMilli;
    }
  }
}

void FairShares::AddWanted(const std::string& queue, std::int64_t milli_gpus) {
  if (const auto team = teams_.find(queue); team != teams_.end()) team->second.wanted_milli += milli_gpus;
}

void FairShares::AddHeld(const std::string& queue, std::int64_t milli_gpus) {
  if (const auto team = teams_.find(queue); team != teams_.end()) team->second.held_milli += milli_gpus;
}

bool FairShares::IsWithinQuota(const std::string& queue) const {
  const auto team = teams_.find(queue);
  return team != teams_.end() && static_cast<double>(team->second.wanted_milli) <= team->second.quota * kMilli;
}

double FairShares::CountShortfall() const {
  const auto wanted = [](const Team& team) { return static_cast<double>(team.wanted_milli) / kMilli; };
  const auto beyond = [&](const Team* team) { return std::max(wanted(*team) - team->quota, 0.0); };
  std::vector<const Team*> order;
  double left = gpus_;
  double weights = 0;
  for (const auto& [name, team] : teams_) {
    if (team.wanted_milli == 0) continue;
    order.push_back(&team);
    left -= std::min(wanted(team), team.quota);
    weights += team.weight;
  }
  std::ranges::stable_sort(order, {}, [&](const Team* team) { return beyond(team) / team->weight; });
  double shortfall = 0;
  for (const Team* team : order) {
    const double more = std::min(beyond(team), std::max(left, 0.0) * team->weight / std::max(weights, team->weight));
    left -= more;
    weights -= team->weight;
    shortfall +=
        std::max(std::min(wanted(*team), team->quota) + more - static_cast<double>(team->held_milli) / kMilli, 0.0);
  }
  return shortfall;
}

}  // namespace berth::simulation
