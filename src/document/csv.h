// CSV with a header row, as RFC 4180 has it and as spreadsheets save it: any line ending, a byte-order mark, and
// commas, semicolons or tabs, whichever the header uses.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "document/value.h"

namespace berth {

struct CsvCell {
  std::string text;  // Without the blanks around it.
  Position position;
};
using CsvRow = std::vector<CsvCell>;

struct CsvTable {
  char separator = ',';
  Strings header;
  std::vector<CsvRow> rows;  // Each as long as the header. Blank lines are left out.
};

Parsed<CsvTable> ParseCsv(std::string_view bytes);

// One line, with its line break.
std::string ToCsvLine(const Strings& cells);

}  // namespace berth
