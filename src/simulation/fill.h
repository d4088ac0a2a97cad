// Fills a fleet: each job is offered to the engine once, in order, and none leaves.
#pragma once

#include <optional>
#include <vector>

#include "manifest/trace.h"

namespace berth {

struct FillResult {
  std::vector<std::optional<Allocation>> placements;  // By job.
  std::int64_t placed = 0;
  Total capacity_milli = 0;
  Total allocated_milli = 0;
};

FillResult Fill(const std::vector<Node>& nodes, const std::vector<TraceJob>& jobs);

}  // namespace berth
