// Simulates filling a cluster: each job gets one scheduling attempt, in order, and no job ever finishes.
#pragma once

#include <optional>
#include <vector>

#include "simulation/scenario.h"

namespace berth::simulation {

struct FillResult {
  std::vector<std::optional<Allocation>> placements;  // One per job; for a gang, its first pod's allocation.
  std::int64_t placed = 0;

  Total allocated_milli = 0;
  std::vector<std::pair<double, double>> curve;  // Total GPUs requested and allocated, after each job.
};

FillResult Fill(const Scenario& scenario, const Trace& trace);

}  // namespace berth::simulation
