// YAML as kubectl reads it: version 1.1 scalars, anchors and merge keys. JSON is read as YAML.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "document/value.h"

namespace berth::inline document {

// The documents of one file, leaving out empty ones. A key given twice is an error, as is passing document/limits.h.
// With `repeats`, such a key is noted there instead, and the later one counts, as for Helm and NVIDIA's tools.
Parsed<std::vector<Value>> ParseYaml(std::string_view bytes, std::vector<SyntaxError>* repeats = nullptr);

// The same for a file that PyYAML wrote, which leaves y, n, 09 and 1e-3 without quotes when they are strings.
Parsed<std::vector<Value>> ParsePythonYaml(std::string_view bytes);

// What `text` means when it stands without quotes: null, a boolean, a number or a string.
Value ResolvePlainScalar(std::string_view text);

std::string ToYaml(const Value& value);

}  // namespace berth::inline document
