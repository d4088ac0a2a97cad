// Opens the databases that scheduling does not depend on: job history, usage and alarms.
#pragma once

#include "base/text.h"
#include "store/database.h"

namespace berth::history {

struct RecordsFormat {
  std::int64_t application_id = 0;
  std::int64_t version = 0;
  Strings schema;
  Strings additions;  // Statements that add what a file of this version may lack. They run at each opening.
};

// A damaged file is moved aside, with a warning. A file written by a newer berth is refused. Commits do not wait for
// fsync, so a power cut may lose the last few.
Result<store::Database> OpenRecords(const std::string& path, const RecordsFormat& format);
// Like OpenRecords(), but falls back to an in-memory database if `path` is empty or the file cannot be used.
store::Database OpenRecordsOrForget(const std::string& path, const RecordsFormat& format);
// Commits what `work` writes, or none of it.
Status Transact(store::Database& database, const std::function<Status()>& work);

}  // namespace berth::history
