// A SQLite connection that caches its prepared statements.
#pragma once

#include <functional>
#include <initializer_list>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "base/result.h"

struct sqlite3;
struct sqlite3_stmt;

namespace berth::store {

class Database {
 public:
  // Creates the file, readable by its owner alone, if it is missing.
  static Result<Database> Open(const std::string& path);

  // Runs one statement with its parameters as text, and hands `row` the first column of each row.
  Status Run(const std::string& sql, std::initializer_list<std::string_view> parameters = {},
             const std::function<void(std::string_view)>& row = {});
  // Runs a query, and returns the first column of its last row as an integer.
  Result<std::int64_t> Number(const std::string& sql);
  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] bool in_transaction() const;
  // Whether the last failure was because the file is corrupt or not a database.
  [[nodiscard]] bool found_damage() const;

 private:
  struct Closer {
    void operator()(sqlite3* connection) const;
    void operator()(sqlite3_stmt* statement) const;
  };

  [[nodiscard]] tl::unexpected<Error> LastError() const;

  std::string path_;
  std::unique_ptr<sqlite3, Closer> connection_;
  std::map<std::string, std::unique_ptr<sqlite3_stmt, Closer>> statements_;
};

}  // namespace berth::store
