// A task's condition: CEL over inputs.parameter_values['name'].
#pragma once

#include "pipelines/compiled/ports.h"

namespace berth::pipelines {

// Returns nothing if the condition depends on a value that is not known yet.
Result<std::optional<bool>> EvaluateCondition(std::string_view condition, const Data& parameters);

}  // namespace berth::pipelines
