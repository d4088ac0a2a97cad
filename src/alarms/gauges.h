// Computes, for one stream at a time, every statistic that any alarm needs, in one pass per metric.
#pragma once

#include "alarms/mql.h"

namespace berth::alarms {

class Gauges {
 public:
  explicit Gauges(Duration period) : period_(period) {}

  // Registers a query term, and returns its index in the result of Read(). Equivalent terms share an index.
  size_t Want(const QueryTerm& term);
  // Returns the statistics, valid until the next call. NaN means no data, as when the latest samples are missing.
  const std::vector<float>& Read(const Series& series);

 private:
  struct Wanted {
    Metric metric;
    Tick window;
    Statistic statistic;
    double argument;
    size_t place = 0;  // Index of `window` among the metric's windows.
  };

  [[nodiscard]] float ValueOf(const Wanted& wanted, const Series& series) const;

  Duration period_;
  std::vector<Wanted> wanted_;
  std::array<std::vector<Tick>, kMetricNames.size()> windows_;
  std::array<std::vector<Digest>, kMetricNames.size()> digests_;
  std::vector<float> values_;
};

}  // namespace berth::alarms
