// YAML as kubectl reads it: version 1.1 scalars, anchors and merge keys. JSON is read as YAML.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "document/value.h"

namespace berth::inline document {

// Parses the documents of one file, leaving out empty ones. Exceeding a limit in document/limits.h is an error. So is a
// duplicate key, unless `repeats` is given: then it is noted there and the later value wins, as in Helm.
Parsed<std::vector<Value>> ParseYaml(std::string_view bytes, std::vector<SyntaxError>* repeats = nullptr);

// ParseYaml() for files written by PyYAML, which does not quote strings such as y, n, 09 and 1e-3.
Parsed<std::vector<Value>> ParsePythonYaml(std::string_view bytes);

// The value of `text` as an unquoted YAML scalar: null, a boolean, a number or a string.
Value ResolvePlainScalar(std::string_view text);

std::string ToYaml(const Value& value);

}  // namespace berth::inline document
