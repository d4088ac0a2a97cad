// Fills a fleet: each job is offered to the engine once, in order, and none leaves.
#pragma once

#include <optional>
#include <vector>

#include "simulation/scenario.h"

namespace berth::simulation {

struct FillResult {
  std::vector<std::optional<Allocation>> placements;  // By job; of a gang, its first pod's.
  std::int64_t placed = 0;

  Total allocated_milli = 0;
  std::vector<std::pair<double, double>> curve;  // The GPUs offered and those allocated, after each job.
};

FillResult Fill(const Scenario& scenario, const Trace& trace);

}  // namespace berth::simulation
