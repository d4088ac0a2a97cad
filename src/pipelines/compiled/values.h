// Parsing and type conversion of pipeline parameter values.
#pragma once

#include "document/value.h"

namespace berth::pipelines {

// Converts `value` to `type`, a Kubeflow parameterType. Text is parsed as that type; null stays null.
Result<Value> Coerce(Value value, std::string_view type);
// The compiler writes 1 as 1.0. This undoes that, at any depth.
Value WithWholeNumbers(Value value);
// A string as it is, and anything else as JSON.
std::string TextOf(const Value& value);
// Parses JSON as Python writes it, nested up to 50 deep. NaN and Infinity become strings.
Result<Value> ParsePythonJson(std::string_view text);

}  // namespace berth::pipelines
