// The statistics of one simulation, as `simulate -o json` prints them. Their "plots" member is shown only in reports.
#pragma once

#include "document/value.h"
#include "simulation/fill.h"
#include "simulation/replay.h"

namespace berth::simulation {

Value Summarize(const Scenario& scenario, const Trace& trace, const ReplayResult& result);
Value Summarize(const Scenario& scenario, const Trace& trace, const FillResult& result);

}  // namespace berth::simulation
