// CSV with a header row, as RFC 4180 has it and as spreadsheets save it: any line ending, a byte-order mark, and
// commas, semicolons or tabs, whichever the header uses.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "document/value.h"

namespace berth::inline document {

struct CsvCell {
  std::string text;  // Without the blanks around it.
  Position position;
};
using CsvRow = std::vector<CsvCell>;

struct CsvTable {
  char separator = ',';
  Strings header;  // In lower case, with "_" for blanks.
  std::uint32_t header_line = 1;
  std::vector<CsvRow> rows;  // Each as long as the header. Blank lines are left out.
};

// Rows above one that names some of the `columns` are a title, and are left out.
Parsed<CsvTable> ParseCsv(std::string_view bytes, const Strings& columns = {});

// One line, with its line break.
std::string ToCsvLine(const Strings& cells);

}  // namespace berth::inline document
