// The values of parameters.
#pragma once

#include "document/value.h"

namespace berth::pipelines {

// Takes a parameterType. Text is read as that type; null stays null.
Result<Value> Coerce(Value value, std::string_view type);
// The compiler writes 1 as 1.0. This undoes that, at any depth.
Value WithWholeNumbers(Value value);
// A string as it is, and anything else as JSON.
std::string TextOf(const Value& value);
// JSON as Python writes it. NaN and Infinity become strings. It may be 50 deep.
Result<Value> ParsePythonJson(std::string_view text);

}  // namespace berth::pipelines
