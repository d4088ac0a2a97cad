// Objects that berth does not store: those that only `plan` and `check` read, and those that it skips.
#pragma once

#include "api/field.h"

namespace berth::checks {

// Whether `plan` reads an object of a kind that is not in the scheme, such as a volume, a LimitRange or a runtime.
bool BearsOnPlans(const Value& object);
// Whether such an object is in a namespace.
bool IsNamespacedInput(const std::string& kind);

// Warns if a skipped object asks for GPUs or names a queue.
void CheckSkipped(const Field& object);

}  // namespace berth::checks
