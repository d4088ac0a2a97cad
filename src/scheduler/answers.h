// The engine's state as `why`, `top` and the dashboard give it.
#pragma once

#include <map>

#include "document/value.h"
#include "scheduler/scheduler.h"

namespace berth::scheduler {

Value DescribeAdvice(const engine::Advice& advice);

// How a notebook of each profile, named NAMESPACE/NAME, would fare in `ns` now.
Value DescribeVacancies(Scheduler& scheduler, const std::string& ns, const Strings& profiles);

// `holders` and `reserved_for` go by a card's UUID.
Value DescribeUse(const engine::Engine& engine, std::map<std::string, Value> holders,
                  std::map<std::string, std::string> reserved_for);

}  // namespace berth::scheduler
