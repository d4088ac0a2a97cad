// CEL's operators and functions on values that are already evaluated. Internal to this folder.
#pragma once

#include <span>

#include "cel/budget.h"
#include "cel/value.h"

namespace berth::cel {

// Fails unless there is such a function for so many arguments, the receiver included.
Status CheckFunction(std::string_view name, size_t arguments);
Result<Value> Call(std::string_view name, std::span<const Value> arguments, Budget& budget);

}  // namespace berth::cel
