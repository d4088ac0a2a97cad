// The databases that scheduling can do without.
#pragma once

#include "base/text.h"
#include "store/database.h"

namespace berth::history {

struct RecordsFormat {
  std::int64_t application_id = 0;
  std::int64_t version = 0;
  Strings schema;
};

// A file that is damaged is moved aside, with a warning. One that a later berth wrote is refused.
// A power cut may lose the last few writes, but nothing waits for a sync.
Result<store::Database> OpenRecords(const std::string& path, const RecordsFormat& format);
// If the file cannot be used, or `path` is empty, they are kept in memory.
store::Database OpenRecordsOrForget(const std::string& path, const RecordsFormat& format);
// Commits what `work` writes, or none of it.
Status Transact(store::Database& database, const std::function<Status()>& work);

}  // namespace berth::history
