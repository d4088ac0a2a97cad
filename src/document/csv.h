// CSV with a header row, as RFC 4180 has it and as spreadsheets save it: any line ending, a byte-order mark, and
// commas, semicolons or tabs, whichever the header uses.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "document/value.h"

namespace berth::inline document {

struct CsvCell {
  std::string text;  // The cell's text, trimmed of white space.
  Position position;
};
using CsvRow = std::vector<CsvCell>;

struct CsvTable {
  char separator = ',';
  Strings header;  // Column names, in lower case and with "_" for spaces.
  std::uint32_t header_line = 1;
  std::vector<CsvRow> rows;  // Each row has as many cells as the header. Blank lines are left out.
};

// The header is the first row that names two or more of `columns`. Any rows above it are skipped as a title.
Parsed<CsvTable> ParseCsv(std::string_view bytes, const Strings& columns = {});

// Formats the cells as one CSV line, including the line break.
std::string ToCsvLine(const Strings& cells);

}  // namespace berth::inline document
