// Adds the status that is computed only on request to runs and steps: why they are waiting.
#pragma once

#include <functional>

#include "base/clock.h"
#include "document/value.h"

namespace berth::pipelines {

// `job` is the Job of the step's current attempt, with its own live status, or null.
void AddStepStatus(Value& step, const Value& job, Time now);
// `complete` gives a step its live status, and is called only as needed.
void AddRunStatus(Value& run, const std::vector<Value>& steps, const std::function<void(Value&)>& complete);
// The first pending step, whose reason for waiting is shown as the run's; null if none is pending.
const Value* FirstWaitingStep(const std::vector<Value>& steps);

}  // namespace berth::pipelines
