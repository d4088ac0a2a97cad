// Columns of text, aligned as kubectl aligns them.
#pragma once

#include <string>
#include <vector>

#include "base/text.h"

namespace berth::report {

// The first row is usually the header. An empty cell shows as "-", unless only empty cells follow it.
std::string FormatTable(std::vector<Strings> rows, std::string_view indent = "");

}  // namespace berth::report
