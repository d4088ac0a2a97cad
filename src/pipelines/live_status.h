// Adds to runs and steps what is worked out only when someone asks: why they wait.
#pragma once

#include <functional>

#include "base/clock.h"
#include "document/value.h"

namespace berth::pipelines {

// `job` is that of its try, with its own live status, or null.
void AddStepStatus(Value& step, const Value& job, Time now);
// `complete` gives a step its live status, and is called only as needed.
void AddRunStatus(Value& run, const std::vector<Value>& steps, const std::function<void(Value&)>& complete);
// The one whose wait is the run's; null if none waits.
const Value* FirstWaitingStep(const std::vector<Value>& steps);

}  // namespace berth::pipelines
