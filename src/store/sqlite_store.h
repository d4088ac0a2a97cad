// The store of `berth serve`.
#pragma once

#include <memory>
#include <string>

#include "base/clock.h"
#include "store/store.h"

namespace berth::store {

// The format version, kept in SQLite's user_version. Changing the tables or the meaning of stored objects needs a new
// version and a migration.
inline constexpr int kStoreFormat = 1;

// `path` may be ":memory:". Refuses, and leaves untouched, a file that is damaged, of a later format or of another
// program.
Result<std::unique_ptr<Store>> OpenSqliteStore(const std::string& path, const Clock& clock);
// Whether the file is missing or has no tables, so that opening it would create a new store.
bool IsBlankStore(const std::string& path);

}  // namespace berth::store
