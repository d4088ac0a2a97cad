#include "engine/durations.h"

#include <algorithm>
#include <cmath>

namespace berth::engine {
namespace {

constexpr size_t kMaxSamples = 100;
constexpr size_t kLeastSamples = 3;
constexpr size_t kMaxSimilarityKeys = 50'000;

double UnitOf(const Workload& workload) {
  return static_cast<double>((workload.limit > Duration(0) ? workload.limit : Seconds(1)).count());
}

}  // namespace

void Durations::Note(const Workload& workload, Duration ran) {
  if (workload.similarity_key.empty() || workload.is_service) return;
  auto& table = workload.limit > Duration(0) ? limited_ : unlimited_;
  if (table.size() >= kMaxSimilarityKeys) table.Clear();
  auto& [by_age, sorted] = table[workload.similarity_key];
  if (by_age.size() == kMaxSamples) {
    sorted.erase(std::ranges::lower_bound(sorted, by_age.front()));
    by_age.erase(by_age.begin());
  }
  const double sample = by_age.emplace_back(static_cast<double>(ran.count()) / UnitOf(workload));
  sorted.insert(std::ranges::upper_bound(sorted, sample), sample);
  if (workload.limit == Duration(0) && sorted.size() >= kLeastSamples)
    shortest_unlimited_ = std::min(shortest_unlimited_, Duration(std::llround(sorted.front() * UnitOf(workload))));
}

std::optional<Expectation> Durations::Safe(const Workload& workload) const { return Quantile(workload, {}, 0.9); }

std::optional<Expectation> Durations::Quantile(const Workload& workload, Duration age, double part) const {
  const bool limited = workload.limit > Duration(0);
  const auto by_limit = limited ? std::optional(Expectation{workload.limit}) : std::nullopt;
  const Samples* samples =
      workload.is_service ? nullptr : (limited ? limited_ : unlimited_).Find(workload.similarity_key);
  if (samples == nullptr || samples->sorted.size() < kLeastSamples) return by_limit;
  const auto longer = std::ranges::lower_bound(samples->sorted, static_cast<double>(age.count()) / UnitOf(workload));
  const auto count = samples->sorted.end() - longer;
  if (count == 0) return by_limit;
  const double sample = longer[static_cast<std::ptrdiff_t>(part * static_cast<double>(count))];
  if (limited && sample >= 1) return by_limit;
  return Expectation{Duration(std::llround(sample * UnitOf(workload))), std::ssize(samples->sorted)};
}

}  // namespace berth::engine
