// How long workloads will run, going by their time limits and by how long their similar workloads ran.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/lookup.h"
#include "model/workload.h"

namespace berth::engine {

struct Expectation {
  Duration length{};
  std::int64_t samples = 0;  // The runs that it rests on; 0 if it is the time limit.
};

class Durations {
 public:
  // For a workload that ended by itself or at its limit.
  void Note(const Workload& workload, Duration ran);

  // For one that has run for `age` so far: the median of its similar workloads that ran longer. Nothing if there is
  // nothing to go on.
  [[nodiscard]] std::optional<Expectation> Likely(const Workload& workload, Duration age) const {
    return Quantile(workload, age, 0.5);
  }
  // A length that nine in ten of its similar workloads kept to.
  [[nodiscard]] std::optional<Expectation> Safe(const Workload& workload) const;

 private:
  // For workloads with a limit, these are parts of the limit, since people who ask for too much tend to do so alike.
  // For the others, seconds.
  struct Samples {
    std::vector<double> by_age;
    std::vector<double> sorted;
  };

  [[nodiscard]] std::optional<Expectation> Quantile(const Workload& workload, Duration age, double part) const;

  Lookup<std::string, Samples> limited_;
  Lookup<std::string, Samples> unlimited_;
};

}  // namespace berth::engine
