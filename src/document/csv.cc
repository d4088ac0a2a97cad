#include "document/csv.h"

#include <algorithm>

#include "document/encoding.h"
#include "document/limits.h"

namespace berth {
namespace {

class Scanner {
 public:
  explicit Scanner(std::string_view text) : rest_(text) {
    const std::string_view header = Trim(text).substr(0, Trim(text).find_first_of("\r\n"));
    const size_t first = header.find_first_of(",;\t");
    if (first != std::string_view::npos) separator_ = header[first];
  }

  [[nodiscard]] char separator() const { return separator_; }
  [[nodiscard]] bool done() const { return rest_.empty(); }

  Parsed<CsvRow> ReadRow() {
    CsvRow row;
    do {
      if (++cells_ > 4 * kMaxValues) return tl::unexpected(SyntaxError{position_, "too many cells; split the file"});
      row.push_back(BERTH_TRY(ReadCell()));
    } while (Skip(separator_));
    Skip('\r');
    Skip('\n');
    return row;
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
  char separator_ = ',';
  Position position_{1, 1};
  size_t cells_ = 0;
};

bool IsBlank(const CsvCell& cell) { return cell.text.empty(); }

}  // namespace

Parsed<CsvTable> ParseCsv(std::string_view bytes) {
  const std::string text = ToUtf8(bytes);
  if (const size_t nul = text.find('\0'); nul != std::string::npos) {
    return tl::unexpected(SyntaxError{PositionAt(text, nul), "this is not text; save the file as CSV in UTF-8"});
  }
  Scanner scanner(text);
  CsvTable table{scanner.separator()};
  while (!scanner.done()) {
    CsvRow row = BERTH_TRY(scanner.ReadRow());
    if (std::all_of(row.begin(), row.end(), IsBlank)) continue;
    while (row.size() > table.header.size() && IsBlank(row.back())) row.pop_back();
    if (table.header.empty()) {
      for (const CsvCell& cell : row) table.header.push_back(cell.text);
    } else if (row.size() == table.header.size()) {
      table.rows.push_back(std::move(row));
    } else {
      return tl::unexpected(SyntaxError{
          row.front().position, fmt::format("this row has {} and the header has {}; give every row the same columns",
                                            Count(std::ssize(row), "cell"), table.header.size())});
    }
  }
  if (table.header.empty()) return tl::unexpected(SyntaxError{{1, 1}, "the file is empty; it needs a header row"});
  return table;
}

std::string ToCsvLine(const Strings& cells) {
  Strings written;
  for (const std::string& cell : cells) {
    const bool plain = cell.find_first_of(",\"\r\n") == std::string::npos;
    written.push_back(plain ? cell : '"' + Join(Split(cell, '"'), "\"\"") + '"');
  }
  return Join(written, ",") + "\n";
}

}  // namespace berth
