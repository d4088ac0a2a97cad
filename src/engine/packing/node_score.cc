#include "engine/packing/node_score.h"

#include <algorithm>
#include <cmath>

#include "engine/packing/cutting_stock.h"

namespace berth::engine {
namespace {

// These constants were tuned on Alibaba's five openb traces, with arrival orders that no reported result uses.
constexpr double kSmoothPart = 0.2;  // Weight of a smooth curve in a remainder's value, so a few pods cannot skew it.
constexpr double kSmoothPower = 1.3;
constexpr double kOpeningCost = 0.005;
constexpr double kStrandingWeight = 0.8;
constexpr double kWholeSetBonus = 0.06;
constexpr double kCurvature = 0.0005;  // Free cards are worth a little more together, so fuller nodes fill first.
constexpr double kPrior = 0.25;

double GpusOf(const Ask& ask, Bytes card) {
  const int milli = ask.MilliOf(card);
  return milli > kMilli ? 0 : static_cast<double>(ask.cards) * milli / kMilli;
}

}  // namespace

NodeScore::Stranding::Stranding(std::vector<std::pair<double, double>> needs) {
  std::erase_if(needs, [](const auto& entry) { return entry.first <= 0; });
  std::ranges::sort(needs, std::greater());
  from_.emplace_back();
  for (const auto& [need, weight] : needs) {
    if (needs_.empty() || needs_.back() != need) {
      needs_.push_back(need);
      from_.push_back(from_.back());
    }
    from_.back().weight += weight;
    from_.back().weight_over_need += weight / need;
  }
  std::ranges::reverse(needs_);
  std::ranges::reverse(from_);
}

double NodeScore::Stranding::Of(double gpus, double free) const {
  // A search without branches, since this is where packing spends its time.
  size_t first = 0;
  for (size_t count = needs_.size() + 1; count > 1; count -= count / 2)
    first += needs_[first + count / 2 - 1] * gpus <= free ? count / 2 : 0;
  return gpus * from_[first].weight - free * from_[first].weight_over_need;
}

NodeScore::NodeScore(const std::vector<WorkloadMix::Kind>& kinds, Bytes card) {
  double all_gpus = 0;
  for (const auto& kind : kinds) all_gpus += kind.pods * GpusOf(kind.ask, card);
  std::vector<std::pair<double, double>> cpu;
  std::vector<std::pair<double, double>> memory;
  for (const auto& kind : kinds) {
    const double gpus = GpusOf(kind.ask, card);
    if (gpus == 0) continue;
    cpu.emplace_back(static_cast<double>(kind.ask.cpu) / gpus, kind.pods * gpus / all_gpus);
    memory.emplace_back(static_cast<double>(kind.ask.memory) / gpus, kind.pods * gpus / all_gpus);
  }
  cpu_ = Stranding(std::move(cpu));
  memory_ = Stranding(std::move(memory));
  LearnRests(kinds, card);
  LearnSizes(kinds, all_gpus);
}

void NodeScore::LearnRests(const std::vector<WorkloadMix::Kind>& kinds, Bytes card) {
  static const std::vector<double> kSmooth = [] {
    std::vector<double> curve(kMilli);
    for (int rest = 0; rest < kMilli; ++rest) curve[rest] = std::pow(static_cast<double>(rest) / kMilli, kSmoothPower);
    return curve;
  }();
  std::map<int, double> shares;
  for (const auto& kind : kinds) {
    const int milli = kind.ask.MilliOf(card);
    if (kind.ask.cards > 0 && milli < kMilli) shares[milli] += kind.pods * static_cast<double>(kind.ask.cards);
  }
  rests_ = PriceRests(shares);
  for (int rest = 0; rest < kMilli; ++rest) {
    double& worth = rests_[rest];
    worth = std::max(std::lerp(worth, kSmooth[rest], kSmoothPart) - (worth > 0 ? kOpeningCost : 0), 0.0);
  }
  rests_[kMilli] = 1;
}

void NodeScore::LearnSizes(const std::vector<WorkloadMix::Kind>& kinds, double all_gpus) {
  struct Sum {
    double pods = 0;
    double cpu = 0;
    double memory = 0;
  };
  // Room for 2-, 4- and 8-GPU pods has a small value even before such a pod is seen.
  std::map<std::int64_t, Sum> sums{{2, {}}, {4, {}}, {8, {}}};
  for (const auto& [rules, ask, pods] : kinds) {
    if (ask.cards < 2 || ask.cards > kMaxCards || !ask.share.whole()) continue;
    Sum& sum = sums[ask.cards];
    sum = {sum.pods + pods, sum.cpu + pods * static_cast<double>(ask.cpu),
           sum.memory + pods * static_cast<double>(ask.memory)};
  }
  for (const auto& [cards, sum] : sums) {
    const auto size = static_cast<double>(cards);
    const double part = (sum.pods + kPrior) * size / (all_gpus + kPrior * 14);
    const double pods = sum.pods > 0 ? sum.pods : 1;
    sizes_.push_back({cards, sum.cpu / pods, sum.memory / pods, kWholeSetBonus * size * std::sqrt(part)});
  }
}

double NodeScore::Worth(double use, std::int64_t cpu, std::int64_t memory, std::int64_t idle) const {
  if (use <= 1e-9) return 0;
  const auto free_cpu = static_cast<double>(cpu);
  const auto free_memory = static_cast<double>(memory);
  double worth =
      use - kStrandingWeight * (cpu_.Of(use, free_cpu) + memory_.Of(use, free_memory)) + kCurvature * use * use;
  for (const Size& size : sizes_) {
    if (size.cards > idle) break;
    const auto sets = static_cast<std::uint32_t>(idle) / static_cast<std::uint32_t>(size.cards);
    if (size.cpu <= free_cpu && size.memory <= free_memory) worth += size.bonus * sets;
  }
  return worth;
}

}  // namespace berth::engine
