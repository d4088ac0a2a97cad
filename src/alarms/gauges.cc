#include "alarms/gauges.h"

#include <algorithm>

namespace berth::alarms {

size_t Gauges::Want(const QueryTerm& term) {
  const Tick window = (term.interval + period_ - Duration(1)) / period_;
  for (size_t i = 0; i < wanted_.size(); ++i) {
    const Wanted& old = wanted_[i];
    if (old.metric == term.metric && old.window == window && old.statistic == term.statistic &&
        old.argument == term.argument)
      return i;
  }
  wanted_.push_back({term.metric, window, term.statistic, term.argument});
  std::vector<Tick>& windows = windows_[static_cast<size_t>(term.metric)];
  if (!std::ranges::binary_search(windows, window)) windows.insert(std::ranges::lower_bound(windows, window), window);
  digests_[static_cast<size_t>(term.metric)].resize(windows.size());
  for (Wanted& each : wanted_) {
    if (each.metric == term.metric) each.place = std::ranges::lower_bound(windows, each.window) - windows.begin();
  }
  values_.resize(wanted_.size());
  return wanted_.size() - 1;
}

float Gauges::ValueOf(const Wanted& wanted, const Series& series) const {
  constexpr Tick kLongestGap = 2;
  const Tick silence = series.SilenceOf(wanted.metric);
  const auto seconds = [&](auto ticks) {
    return static_cast<float>(ticks) * std::chrono::duration<float>(period_).count();
  };
  if (wanted.statistic == Statistic::kAbsent)
    return silence < wanted.window ? 0 : seconds(silence - wanted.window) < wanted.argument ? 1 : NAN;
  const Digest& digest = digests_[static_cast<size_t>(wanted.metric)][wanted.place];
  if (digest.count == 0 || silence > kLongestGap) return NAN;
  switch (wanted.statistic) {
    case Statistic::kMean:
      return digest.sum / digest.count;
    case Statistic::kMin:
      return digest.least;
    case Statistic::kMax:
      return digest.most;
    case Statistic::kSum:
      return digest.sum;
    case Statistic::kCount:
      return digest.count;
    case Statistic::kFirst:
      return digest.first;
    case Statistic::kLast:
      return digest.last;
    case Statistic::kIncrement:
      return digest.span > 0 ? digest.last - digest.first : NAN;
    case Statistic::kRate:
      return digest.span > 0 ? (digest.last - digest.first) / seconds(digest.span) : NAN;
    default:
      break;
  }
  std::vector<float> values = series.Values(
      wanted.metric, series.age() <= Series::kFine ? std::min(wanted.window, Series::kFine) : wanted.window);
  std::erase_if(values, [](float value) { return std::isnan(value); });
  if (values.empty()) return NAN;
  const auto rank = values.begin() + std::lround(std::ceil(wanted.argument * static_cast<double>(values.size()))) - 1;
  std::ranges::nth_element(values, rank);
  return *rank;
}

const std::vector<float>& Gauges::Read(const Series& series) {
  for (size_t metric = 0; metric < windows_.size(); ++metric) {
    if (!windows_[metric].empty()) series.Summarize(static_cast<Metric>(metric), windows_[metric], digests_[metric]);
  }
  for (size_t i = 0; i < wanted_.size(); ++i) values_[i] = ValueOf(wanted_[i], series);
  return values_;
}

}  // namespace berth::alarms
