#include "report/table.h"

#include <algorithm>
#include <cctype>

namespace berth::report {
namespace {

size_t CountCharacters(std::string_view utf8) {
  return std::ranges::count_if(utf8, [](unsigned char c) { return (c & 0xC0U) != 0x80; });
}

}  // namespace

std::string FormatTable(const std::vector<Strings>& rows, std::string_view indent) {
  constexpr size_t kGap = 3;
  std::vector<size_t> widths;
  for (const Strings& row : rows) {
    widths.resize(std::max(widths.size(), row.size()), 1);
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], CountCharacters(row[i]));
  }
  std::string text;
  for (Strings row : rows) {
    while (!row.empty() && row.back().empty()) row.pop_back();
    text += indent;
    for (size_t i = 0; i < row.size(); ++i) {
      std::string cell = row[i].empty() ? "-" : row[i];
      // Removes control characters, so that text from other users cannot control the reader's (even root's) terminal.
      std::ranges::replace_if(cell, [](unsigned char c) { return std::iscntrl(c) != 0; }, ' ');
      if (i + 1 < row.size()) cell.append(widths[i] + kGap - CountCharacters(cell), ' ');
      text += cell;
    }
    text += '\n';
  }
  return text;
}

}  // namespace berth::report
