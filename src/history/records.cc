#include "history/records.h"

#include <cstdio>

#include "base/log.h"

namespace berth::history {
namespace {

// Returns the file's format version, and creates the schema if the file is new.
Result<std::int64_t> Prepare(store::Database& database, const RecordsFormat& format) {
  const bool is_new = BERTH_TRY(database.Number("SELECT count(*) FROM sqlite_schema")) == 0;
  if (!is_new && BERTH_TRY(database.Number("PRAGMA application_id")) != format.application_id)
    return Fail("it is not berth's history");
  const std::int64_t version = is_new ? format.version : BERTH_TRY(database.Number("PRAGMA user_version"));
  if (version != format.version) return version;
  Strings steps{"PRAGMA journal_mode = WAL", "PRAGMA synchronous = NORMAL", "PRAGMA cache_size = -256",
                "PRAGMA temp_store = MEMORY"};
  if (is_new) {
    steps.emplace_back("BEGIN");
    steps.insert(steps.end(), format.schema.begin(), format.schema.end());
    steps.insert(steps.end(), {fmt::format("PRAGMA application_id = {}", format.application_id),
                               fmt::format("PRAGMA user_version = {}", format.version), "COMMIT"});
  }
  steps.insert(steps.end(), format.additions.begin(), format.additions.end());
  for (const std::string& sql : steps) BERTH_TRY(database.Run(sql));
  return version;
}

}  // namespace

Result<store::Database> OpenRecords(const std::string& path, const RecordsFormat& format) {
  for (bool moved = false;; moved = true) {
    auto database = store::Database::Open(path);
    const auto version = database.and_then([&](store::Database& opened) { return Prepare(opened, format); });
    if (version == format.version) return database;
    if (version) return Fail("{} has format {}, and this berth reads format {}", path, *version, format.version);
    if (moved || !database || !database->found_damage())
      return Fail("cannot use {}: {}", path, version.error().message);
    database = store::Database();
    for (const char* suffix : {"", "-wal", "-shm"})
      std::rename((path + suffix).c_str(), (path + ".damaged" + suffix).c_str());
    LogWarning(fmt::format("{}; it is now {}.damaged, and the history starts anew", version.error().message, path));
  }
}

store::Database OpenRecordsOrForget(const std::string& path, const RecordsFormat& format) {
  auto database = OpenRecords(path.empty() ? ":memory:" : path, format);
  if (database) return std::move(*database);
  LogWarning(database.error().message + "; what would go there is lost at a restart");
  return OpenRecords(":memory:", format).value();
}

Status Transact(store::Database& database, const std::function<Status()>& work) {
  Status done = database.Run("BEGIN IMMEDIATE").and_then(work).and_then([&] { return database.Run("COMMIT"); });
  if (database.in_transaction()) static_cast<void>(database.Run("ROLLBACK"));
  return done;
}

}  // namespace berth::history
