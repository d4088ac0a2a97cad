#include "document/csv.h"

#include <algorithm>

#include "base/printable.h"
#include "document/encoding.h"
#include "document/limits.h"

namespace berth::inline document {
namespace {

constexpr size_t kMaxTitleRows = 10;

class Scanner {
 public:
  Scanner(std::string_view text, char separator) : rest_(text), separator_(separator) {}

  [[nodiscard]] char separator() const { return separator_; }
  [[nodiscard]] bool done() const { return rest_.empty(); }

  Parsed<CsvRow> ReadRow() {
    CsvRow row;
    do {
      if (++cells_ > kMaxCells) return TooMany(kMaxCells, "cells");
      if (row.size() == kMaxColumns) return TooMany(kMaxColumns, "columns");
      row.push_back(BERTH_TRY(ReadCell()));
    } while (Skip(separator_));
    Skip('\r');
    Skip('\n');
    row.shrink_to_fit();
    return row;
  }

  [[nodiscard]] tl::unexpected<SyntaxError> TooMany(size_t most, const char* what) const {
    return tl::unexpected(
        SyntaxError{position_, fmt::format("the file has over {} {}, which is the limit; leave some out", most, what)});
  }

 private:
  char Take() {
    const char c = rest_.front();
    rest_.remove_prefix(1);
    const bool line_ends = c == '\n' || (c == '\r' && !rest_.starts_with('\n'));
    position_ = line_ends ? Position{position_.line + 1, 1} : Position{position_.line, position_.column + 1};
    return c;
  }

  bool Skip(char c) { return rest_.starts_with(c) && Take() == c; }

  Parsed<CsvCell> ReadCell() {
    while (Skip(' ')) {
    }
    CsvCell cell{"", position_};
    for (bool quoted = Skip('"'); quoted;) {
      if (done()) return tl::unexpected(SyntaxError{cell.position, "this quote is never closed; add the closing \""});
      const char c = Take();
      quoted = c != '"' || Skip('"');
      if (quoted) cell.text += c;
    }
    while (!done() && rest_[0] != separator_ && rest_[0] != '\n' && rest_[0] != '\r') cell.text += Take();
    cell.text = std::string(Trim(cell.text));
    return cell;
  }

  std::string_view rest_;
  char separator_;
  Position position_{1, 1};
  size_t cells_ = 0;
};

bool IsBlank(const CsvCell& cell) { return cell.text.empty(); }

std::string ColumnName(const CsvCell& cell) { return Join(Words(Lower(cell.text)), "_"); }

bool IsHeader(const CsvRow& row, const Strings& columns) {
  return std::ranges::count_if(row, [&](const CsvCell& cell) { return Contains(columns, ColumnName(cell)); }) > 1;
}

// Reads the header: the first row that names two of `columns`, or else the first row. The scanner stops after it.
Parsed<CsvRow> ReadHeader(Scanner& scanner, const Strings& columns) {
  Scanner ahead = scanner;
  CsvRow first;
  for (size_t rows = 0; rows <= kMaxTitleRows && !ahead.done();) {
    CsvRow row = BERTH_TRY(ahead.ReadRow());
    while (!row.empty() && IsBlank(row.back())) row.pop_back();
    if (row.empty()) continue;
    const bool is_header = IsHeader(row, columns);
    if (rows++ == 0 || is_header) {
      first = std::move(row);
      scanner = ahead;
    }
    if (is_header) break;
  }
  return first;
}

// The separator with which a header row is recognized, or else the first separator in the file.
char SeparatorOf(std::string_view text, const Strings& columns) {
  constexpr std::string_view kSeparators = ",;\t";
  for (const char separator : kSeparators) {
    Scanner scanner(text, separator);
    if (IsHeader(ReadHeader(scanner, columns).value_or(CsvRow{}), columns)) return separator;
  }
  const size_t first = Trim(text).find_first_of(kSeparators);
  return first == std::string_view::npos ? ',' : Trim(text)[first];
}

}  // namespace

Parsed<CsvTable> ParseCsv(std::string_view bytes, const Strings& columns) {
  const std::string text = ToUtf8(bytes);
  if (const size_t nul = text.find('\0'); nul != std::string::npos) {
    return tl::unexpected(SyntaxError{PositionAt(text, nul), "this is not text; save the file as CSV in UTF-8"});
  }
  Scanner scanner(text, SeparatorOf(text, columns));
  CsvTable table{scanner.separator()};
  const CsvRow header = BERTH_TRY(ReadHeader(scanner, columns));
  if (header.empty()) return tl::unexpected(SyntaxError{{1, 1}, "the file is empty; it needs a header row"});
  table.header_line = header.front().position.line;
  for (const CsvCell& cell : header) table.header.push_back(ColumnName(cell));
  while (!scanner.done()) {
    CsvRow row = BERTH_TRY(scanner.ReadRow());
    if (std::all_of(row.begin(), row.end(), IsBlank)) continue;
    while (row.size() > table.header.size() && IsBlank(row.back())) row.pop_back();
    if (table.rows.size() == kMaxRows) return scanner.TooMany(kMaxRows, "rows");
    if (row.size() == table.header.size()) {
      table.rows.push_back(std::move(row));
    } else {
      return tl::unexpected(SyntaxError{
          row.front().position, fmt::format("this row has {} and the header has {}; give every row the same columns",
                                            Count(std::ssize(row), "cell"), table.header.size())});
    }
  }
  return table;
}

std::string ToCsvLine(const Strings& cells) {
  Strings written;
  for (const std::string& raw : cells) {
    const std::string cell = PrintableLine(raw);
    const bool plain = cell.find_first_of(",\"") == std::string::npos;
    written.push_back(plain ? cell : '"' + Join(Split(cell, '"'), "\"\"") + '"');
  }
  return Join(written, ",") + "\n";
}

}  // namespace berth::inline document
