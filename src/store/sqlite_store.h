// The store of `berth serve`.
#pragma once

#include <memory>
#include <string>

#include "base/clock.h"
#include "store/store.h"

namespace berth::store {

// In SQLite's user_version. A change of the tables or of the stored objects' meaning needs a new one, and a migration.
inline constexpr int kStoreFormat = 1;

// `path` may be ":memory:". Refuses, and leaves untouched, a file that is damaged, of a later format or of another
// program.
Result<std::unique_ptr<Store>> OpenSqliteStore(const std::string& path, const Clock& clock);
// Whether opening it would make a new store.
bool IsBlankStore(const std::string& path);

}  // namespace berth::store
