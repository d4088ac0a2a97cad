#include "engine/packing/scarcity.h"

#include <algorithm>

namespace berth::engine {

void Scarcity::Learn(const std::vector<WorkloadMix::Kind>& kinds) {
  constexpr size_t kMaxKept = 32;
  constexpr Bytes kUsualCard = Mebibytes(40 << 10);  // Converts a GPU memory request to a fraction.
  std::map<NodeRules, double> demand;
  double all = 0;
  for (const auto& [rules, ask, pods] : kinds) {
    const double gpus = pods * static_cast<double>(ask.cards) * ask.MilliOf(kUsualCard);
    all += gpus;
    if (gpus > 0 && (!rules.selector.empty() || !rules.affinity.empty())) demand[rules] += gpus;
  }
  std::vector<Confined> confined;
  confined.reserve(demand.size());
  for (const auto& [rules, gpus] : demand) confined.push_back({index_.ReachOf(rules), gpus / all});
  std::ranges::stable_sort(confined, std::greater(), &Confined::part);
  confined.resize(std::min(confined.size(), kMaxKept));
  confined_ = std::move(confined);
}

void Scarcity::Prepare() {
  for (std::int64_t layout = -1; !confined_.empty() && std::exchange(layout, index_.layout()) != index_.layout();) {
    for (const Confined& each : confined_) index_.Resolve(*each.reach);
  }
  markups_.clear();
}

double Scarcity::Markup(PoolId pool) const {
  if (confined_.empty()) return 0;
  if (markups_.empty()) WorkOut();
  return markups_[pool];
}

void Scarcity::WorkOut() const {
  constexpr double kHighestMarkup = 0.7;
  const std::vector<Pool>& pools = index_.pools();
  markups_.assign(pools.size(), 0);
  std::int64_t all_free = kMilli;
  for (const Pool& pool : pools) all_free += pool.gpu_milli;
  for (const auto& [reach, part] : confined_) {
    std::int64_t free = kMilli;
    for (const Reach::Part& pool : reach->pools) free += pools[pool.id].gpu_milli;
    for (const Reach::Part& pool : reach->pools)
      markups_[pool.id] += part * static_cast<double>(all_free) / static_cast<double>(free);
  }
  for (double& markup : markups_) markup = kHighestMarkup * std::min(markup, 1.0);
}

}  // namespace berth::engine
