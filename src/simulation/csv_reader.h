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
  // Each list is separated by blanks. Any other column gets a warning.
  struct Columns {
    std::string_view whole_numbers;
    std::string_view others;
  };

  // Column names may be in any case, with blanks for underscores. A file that does not parse has no rows.
  CsvReader(const Source& source, Columns columns, Findings& findings);

  [[nodiscard]] bool Has(std::string_view column) const { return Contains(table_.header, column); }
  // Records an error that names what is missing, and `mend`, unless it has them all.
  bool Require(const Strings& columns, std::string_view mend = "");

  // The column `key` names each row, and must be unique. An empty cell is absent.
  void ForEachRow(const std::string& key, const std::function<void(const Field&)>& read);

  // A number of seconds, to the millisecond.
  [[nodiscard]] std::optional<Duration> Seconds(const Field& cell) const;

 private:
  Strings whole_numbers_;
  Findings& findings_;
  CsvTable table_;
};

}  // namespace berth::simulation
