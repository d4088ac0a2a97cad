// Converts pods into records of the job history, and feeds those records back to the scheduler.
#pragma once

#include <vector>

#include "history/history.h"
#include "scheduler/scheduler.h"

namespace berth::scheduler {

// Requires a pod with an allocation. One that still runs is taken to end `now`.
history::PastRun PastRunOf(const Value& pod, const Scheduler& scheduler, Time now);

// Teaches the scheduler how long recent jobs ran, and what each queue has used.
void RecallHistory(history::History& history, Scheduler& scheduler);

}  // namespace berth::scheduler
