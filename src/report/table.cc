#include "report/table.h"

#include <algorithm>

#include "base/printable.h"

namespace berth::report {
namespace {

size_t CountCharacters(std::string_view utf8) {
  return std::ranges::count_if(utf8, [](unsigned char c) { return (c & 0xC0U) != 0x80; });
}

}  // namespace

std::string FormatTable(std::vector<Strings> rows, std::string_view indent) {
  constexpr size_t kGap = 3;
  std::vector<size_t> widths;
  for (Strings& row : rows) {
    for (std::string& cell : row) cell = PrintableLine(cell);
    widths.resize(std::max(widths.size(), row.size()), 1);
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], CountCharacters(row[i]));
  }
  std::string text;
  for (Strings& row : rows) {
    while (!row.empty() && row.back().empty()) row.pop_back();
    text += indent;
    for (size_t i = 0; i < row.size(); ++i) {
      std::string cell = row[i].empty() ? "-" : row[i];
      if (i + 1 < row.size()) cell.append(widths[i] + kGap - CountCharacters(cell), ' ');
      text += cell;
    }
    text += '\n';
  }
  return text;
}

}  // namespace berth::report
