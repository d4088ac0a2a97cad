#include "simulation/csv_reader.h"

#include <algorithm>
#include <set>

namespace berth::simulation {
namespace {

bool LooksGrouped(const std::string& number, char sign = '.') {
  return number.size() > 4 && number[number.size() - 4] == sign;
}

// In semicolon-separated files, the comma is the decimal sign. In tab-separated files, it may also group thousands.
std::string WithDecimalPoint(std::string number, char separator) {
  if (separator == ';' || (separator == '\t' && !LooksGrouped(number, ','))) std::ranges::replace(number, ',', '.');
  return number;
}

std::optional<Quantity> ParseCell(const std::string& text) {
  if (text.find_first_not_of("0123456789.eE+-") != std::string::npos || text.ends_with('E')) return std::nullopt;
  const auto quantity = ParseQuantity(text);
  return quantity ? std::optional(*quantity) : std::nullopt;
}

// Data frames and spreadsheets write 8 as 8.0 or 8E+00. But 16.000 may be sixteen thousand, and stays as it is.
std::string PlainNumber(const std::string& text, char separator) {
  const std::string number = WithDecimalPoint(text, separator);
  const auto quantity = number.find_first_of(".eE") == std::string::npos ? std::nullopt : ParseCell(number);
  return quantity && quantity->whole && !LooksGrouped(number) ? std::to_string(quantity->units) : text;
}

}  // namespace

CsvReader::CsvReader(const Source& source, Columns columns, Findings& findings)
    : whole_numbers_(Words(columns.whole_numbers)), findings_(findings) {
  findings.SetFile(source.name);
  const Strings known = Words(fmt::format("{} {}", columns.whole_numbers, columns.others));
  auto table = ParseCsv(source.text, known);
  if (!table) {
    findings.Add(Level::kError, table.error().position, table.error().message);
    return;
  }
  table_ = std::move(*table);
  for (const std::string& column : table_.header) {
    if (column.empty()) continue;
    if (!Contains(known, column)) {
      findings.Add(Level::kWarning, {table_.header_line, 1},
                   fmt::format("the column {} is ignored{}", Quoted(column), DidYouMean(column, known)));
    } else if (std::ranges::count(table_.header, column) > 1) {
      findings.Add(Level::kError, {table_.header_line, 1},
                   fmt::format("the header has more than one column {}; remove one", Quoted(column)));
      table_.rows.clear();
    }
  }
}

bool CsvReader::Require(const Strings& columns, std::string_view mend) {
  const auto missing = std::ranges::find_if(columns, [&](const std::string& column) { return !Has(column); });
  if (missing != columns.end() && !table_.header.empty()) {
    findings_.Add(
        Level::kError, {table_.header_line, 1},
        fmt::format("the header has no column {}; it needs {}{}", Quoted(*missing), Join(columns, ", "), mend));
  }
  return missing == columns.end();
}

void CsvReader::ForEachRow(const std::string& key, const std::function<void(const Field&)>& read) {
  std::set<std::string> names;
  for (CsvRow& cells : table_.rows) {
    Value row = Value::Map();
    row.set_position(cells.front().position);
    for (size_t i = 0; i < cells.size(); ++i) {
      const std::string& text = cells[i].text;
      Value cell = text.empty()
                       ? Value()
                       : Value(Contains(whole_numbers_, table_.header[i]) ? PlainNumber(text, table_.separator) : text);
      cell.set_position(cells[i].position);
      row.Add({table_.header[i]}, std::move(cell));
    }
    cells = {};
    const Field field(row, findings_);
    const Field name = field[key].Required();
    if (name && !names.insert(name.Text()).second)
      name.Error(fmt::format("{} is listed twice; rename one", Quoted(name.Text())));
    if (name && &cells == &table_.rows.back() && Contains({"total", "grand total", "sum"}, Lower(name.Text())))
      name.Warn("this looks like a row of sums, but is read as any other; remove it");
    read(field);
  }
}

std::optional<Duration> CsvReader::Seconds(const Field& cell) const {
  constexpr std::int64_t kMaxSeconds = 10'000'000'000;
  if (!cell) return std::nullopt;
  const bool ambiguous = table_.separator == ';' && LooksGrouped(cell.Text());
  const auto number = ambiguous ? std::nullopt : ParseCell(WithDecimalPoint(cell.Text(), table_.separator));
  if (number && number->units <= kMaxSeconds) return Duration(number->milli);
  cell.Error(fmt::format("{} is {}; write a number of seconds from 0 to {}, without separators", cell.name(),
                         Quoted(cell.Text()), kMaxSeconds));
  return std::nullopt;
}

}  // namespace berth::simulation
