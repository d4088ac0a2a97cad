// The history of a server as a trace, for `berth export history`.
#pragma once

#include "history/history.h"
#include "simulation/trace.h"

namespace berth::simulation {

// A job for each gang and each other pod, in the order of arrival. A job that was evicted has its first
// arrival and its longest run.
std::vector<TraceJob> TraceOf(std::vector<history::PastRun> runs);

}  // namespace berth::simulation
