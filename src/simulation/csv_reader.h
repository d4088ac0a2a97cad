// A CSV file as rows of fields, read by the names of its columns.
#pragma once

#include <functional>
#include <optional>

#include "api/field.h"
#include "api/findings.h"
#include "base/clock.h"
#include "document/csv.h"
#include "document/source.h"

namespace berth::simulation {

class CsvReader {
 public:
  // The known column names, in space-separated lists. Any other column gets a warning.
  struct Columns {
    std::string_view whole_numbers;
    std::string_view others;
  };

  // Column names may be in any case, with spaces for underscores. A file that does not parse has no rows.
  CsvReader(const Source& source, Columns columns, Findings& findings);

  [[nodiscard]] bool Has(std::string_view column) const { return Contains(table_.header, column); }
  // Whether the file has all the columns. If not, records an error that names a missing one and ends with the hint.
  bool Require(const Strings& columns, std::string_view mend = "");

  // Calls `read` for each row. Values in the column `key` must be unique. An empty cell reads as a missing field.
  void ForEachRow(const std::string& key, const std::function<void(const Field&)>& read);

  // Parses a cell as a number of seconds, with millisecond precision.
  [[nodiscard]] std::optional<Duration> Seconds(const Field& cell) const;

 private:
  Strings whole_numbers_;
  Findings& findings_;
  CsvTable table_;
};

}  // namespace berth::simulation
