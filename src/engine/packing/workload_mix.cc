#include "engine/packing/workload_mix.h"

#include <algorithm>

namespace berth::engine {

void WorkloadMix::Add(const Demand& demand, std::int64_t pods) {
  // One huge gang is one user's choice, and should not drown out the others.
  constexpr std::int64_t kMaxOfOneGang = 64;
  const auto counted = static_cast<double>(std::min(pods, kMaxOfOneGang));
  pods_[demand.rules][Ask::Of(demand)] += counted;
  seen_ += counted;
}

std::vector<WorkloadMix::Kind> WorkloadMix::Take(std::int64_t gpus) {
  constexpr size_t kMaxKinds = 4096;
  constexpr std::int64_t kLeastRemembered = 20'000;
  std::vector<Kind> kinds;
  for (const auto& [rules, asks] : pods_) {
    for (const auto& [ask, pods] : asks) kinds.push_back({rules, ask, pods});
  }
  std::ranges::stable_sort(kinds, std::greater(), &Kind::pods);
  const double fade = std::min(1.0, static_cast<double>(std::max(kLeastRemembered, 4 * gpus)) / seen_);
  if (fade < 1 || kinds.size() > kMaxKinds) {
    kinds.resize(std::min(kinds.size(), kMaxKinds));
    pods_.clear();
    for (const Kind& kind : kinds) pods_[kind.rules][kind.ask] = kind.pods * fade;
    seen_ *= fade;
  }
  due_at_ = 1.5 * seen_ + 1;
  return kinds;
}

}  // namespace berth::engine
