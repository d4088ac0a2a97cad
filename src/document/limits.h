// How much input the readers take. docs/manifests.md states these figures to users.
#pragma once

#include <cstddef>

#include "base/file.h"

namespace berth {

inline constexpr size_t kMaxFileBytes = 64 * kMebibyte;
inline constexpr size_t kMaxNesting = 100;
// Scalars, lists and maps in one file.
inline constexpr size_t kMaxValues = 5'000'000;
// What the aliases of one file may add to it, counted as memory.
inline constexpr size_t kMaxAliasBytes = 64 * kMebibyte;

}  // namespace berth
