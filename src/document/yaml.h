// YAML as kubectl reads it: version 1.1 scalars, anchors and merge keys. JSON is read as YAML.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "document/value.h"

namespace berth {

// The documents of one file, leaving out empty ones. A key given twice is an error, as is passing document/limits.h.
Parsed<std::vector<Value>> ParseYaml(std::string_view bytes);

// What `text` means when it stands without quotes: null, a boolean, a number or a string.
Value ResolvePlainScalar(std::string_view text);

std::string ToYaml(const Value& value);

}  // namespace berth
