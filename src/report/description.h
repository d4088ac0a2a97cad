// The page of `berth describe`.
#pragma once

#include <string>
#include <vector>

#include "base/clock.h"
#include "document/value.h"

namespace berth::report {

// `pods` are an owner's pods, or a run's steps.
std::string FormatDescription(const Value& object, const std::vector<Value>& pods, Time now);

}  // namespace berth::report
