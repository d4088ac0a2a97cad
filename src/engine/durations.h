// Predicts how long workloads run, from their time limits and from past runs with the same similarity key.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/lookup.h"
#include "model/workload.h"

namespace berth::engine {

struct Expectation {
  Duration length{};
  std::int64_t samples = 0;  // Number of past runs behind `length`; 0 if that is the time limit.
};

class Durations {
 public:
  // Records the run time of a workload that ended by itself or at its time limit.
  void Note(const Workload& workload, Duration ran);

  // The median length of the similar past runs that lasted at least `age`. With too few runs, the time limit; and
  // without one, nothing.
  [[nodiscard]] std::optional<Expectation> Likely(const Workload& workload, Duration age) const {
    return Quantile(workload, age, 0.5);
  }
  // The 90th percentile of the lengths of similar past runs; with too few runs, as Likely().
  [[nodiscard]] std::optional<Expectation> Safe(const Workload& workload) const;

  // At most the length that Safe() gives for any workload without a time limit.
  [[nodiscard]] Duration shortest_unlimited() const { return shortest_unlimited_; }

 private:
  // Lengths of past runs: as fractions of the time limit where there is one, since users overestimate consistently, and
  // otherwise in seconds.
  struct Samples {
    std::vector<double> by_age;
    std::vector<double> sorted;
  };

  [[nodiscard]] std::optional<Expectation> Quantile(const Workload& workload, Duration age, double part) const;

  Lookup<std::string, Samples> limited_;
  Lookup<std::string, Samples> unlimited_;
  Duration shortest_unlimited_ = Duration::max();
};

}  // namespace berth::engine
