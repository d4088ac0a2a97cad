// The tables of `berth top` and `berth plan`, from the values that their `-o json` prints.
#pragma once

#include <string>

#include "document/value.h"

namespace berth::report {

std::string FormatTop(const Value& top);
std::string FormatPlan(const Value& plan);

}  // namespace berth::report
