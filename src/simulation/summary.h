// The figures of one run, as `simulate -o json` prints them. Each has a member "plots", which only a report shows.
#pragma once

#include "document/value.h"
#include "simulation/fill.h"
#include "simulation/replay.h"

namespace berth::simulation {

Value Summarize(const Scenario& scenario, const Trace& trace, const ReplayResult& result);
Value Summarize(const Scenario& scenario, const Trace& trace, const FillResult& result);

}  // namespace berth::simulation
