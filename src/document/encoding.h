// Converts text files, as editors and shells save them, to UTF-8.
#pragma once

#include <string>
#include <string_view>

#include "document/value.h"

namespace berth::inline document {

// Drops a byte-order mark, and turns UTF-16 that has one (as PowerShell's `>` writes it) into UTF-8.
std::string ToUtf8(std::string_view bytes);

// Replaces each byte that is not part of a UTF-8 character by U+FFFD.
std::string MendUtf8(std::string_view bytes);

Position PositionAt(std::string_view text, size_t offset);

}  // namespace berth::inline document
