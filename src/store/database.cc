#include "store/database.h"

#include <fcntl.h>
#include <sqlite3.h>

#include "base/file.h"

namespace berth::store {

void Database::Closer::operator()(sqlite3* connection) const { sqlite3_close_v2(connection); }
void Database::Closer::operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }

Result<Database> Database::Open(const std::string& path) {
  // SQLite gives its side files the mode of the main one.
  if (path != ":memory:") BERTH_TRY(OpenFile(path, O_RDWR | O_CREAT, 0600));
  sqlite3* connection = nullptr;
  const int code = sqlite3_open_v2(path.c_str(), &connection, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, nullptr);
  Database database;
  database.path_ = path;
  database.connection_.reset(connection);
  if (code != SQLITE_OK) return database.LastError();
  sqlite3_busy_timeout(connection, 2000);
  return database;
}

Status Database::Run(const std::string& sql, std::initializer_list<std::string_view> parameters,
                     const std::function<void(std::string_view)>& row) {
  auto& prepared = statements_[sql];
  if (!prepared) {
    sqlite3_stmt* made = nullptr;
    if (sqlite3_prepare_v2(connection_.get(), sql.c_str(), -1, &made, nullptr) != SQLITE_OK) return LastError();
    prepared.reset(made);
  }
  sqlite3_stmt* statement = prepared.get();
  int index = 0;
  for (const std::string_view text : parameters) {
    sqlite3_bind_text64(statement, ++index, text.empty() ? "" : text.begin(), text.size(), SQLITE_STATIC, SQLITE_UTF8);
  }
  int code = sqlite3_step(statement);
  for (; code == SQLITE_ROW; code = sqlite3_step(statement)) {
    const auto* text = reinterpret_cast<const char*>(sqlite3_column_text(statement, 0));
    if (row) row({text, static_cast<size_t>(sqlite3_column_bytes(statement, 0))});
  }
  Status status = code == SQLITE_DONE ? Status() : LastError();
  sqlite3_reset(statement);
  sqlite3_clear_bindings(statement);
  return status;
}

Result<std::int64_t> Database::Number(const std::string& sql) {
  std::int64_t number = 0;
  BERTH_TRY(Run(sql, {}, [&](std::string_view text) { number = ParseInt(text).value_or(0); }));
  return number;
}

bool Database::in_transaction() const { return sqlite3_get_autocommit(connection_.get()) == 0; }

bool Database::found_damage() const {
  const int code = sqlite3_errcode(connection_.get());
  return code == SQLITE_CORRUPT || code == SQLITE_NOTADB;
}

tl::unexpected<Error> Database::LastError() const { return Fail("{}: {}", path_, sqlite3_errmsg(connection_.get())); }

}  // namespace berth::store
