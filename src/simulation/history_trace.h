// Converts a server's job history to a simulation trace, for `berth export history`.
#pragma once

#include "history/history.h"
#include "simulation/trace.h"

namespace berth::simulation {

// Returns one job per gang or standalone pod, in arrival order. A job that was evicted gets its first
// arrival time and the duration of its longest run.
std::vector<TraceJob> TraceOf(std::vector<history::PastRun> runs);

}  // namespace berth::simulation
