// JSON, for the store, the socket and `-o json`. Users' JSON files go through ParseYaml(), which gives positions.
#pragma once

#include <string>
#include <string_view>

#include "base/result.h"
#include "document/value.h"

namespace berth::inline document {

// Strings may hold any bytes, as arguments and environment variables do.
// Lists under the key `left_out` are read as null, and cost no memory. If `left_out` is set, values nested too deeply
// are also read as null, so that one such object cannot make a whole list unreadable.
Result<Value> ParseJson(std::string_view text, std::string_view left_out = "");

std::string ToJson(const Value& value);
// Indented JSON, always valid UTF-8, with a final line break.
std::string ToPrettyJson(const Value& value);

}  // namespace berth::inline document
