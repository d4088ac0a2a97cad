// Works out, for one stream at a time, every statistic that some alarm asks for. Each metric is gone through once.
#pragma once

#include "alarms/mql.h"

namespace berth::alarms {

class Gauges {
 public:
  explicit Gauges(Duration period) : period_(period) {}

  // Gives the place of the term's value among those of Read(). Like terms share one.
  size_t Want(const QueryTerm& term);
  // NaN stands for missing data, which a stream also has once its last samples are missing. Valid until the next call.
  const std::vector<float>& Read(const Series& series);

 private:
  struct Wanted {
    Metric metric;
    Tick window;
    Statistic statistic;
    double argument;
    size_t place = 0;  // Of its window, among those of its metric.
  };

  [[nodiscard]] float ValueOf(const Wanted& wanted, const Series& series) const;

  Duration period_;
  std::vector<Wanted> wanted_;
  std::array<std::vector<Tick>, kMetricNames.size()> windows_;
  std::array<std::vector<Digest>, kMetricNames.size()> digests_;
  std::vector<float> values_;
};

}  // namespace berth::alarms
