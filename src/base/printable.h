// Makes text safe for a terminal. All that berth itself prints or logs passes through here; a job's own output does
// not.
#pragma once

#include <string>
#include <string_view>

namespace berth::inline base {

// Writes control characters other than newline and tab, and those that change the direction of text, as \uXXXX. JSON,
// quoted YAML and HCL read that back as the character. Each byte that is not UTF-8 becomes U+FFFD.
std::string Printable(std::string_view text);

// As Printable(), and writes newline and tab as \n and \t, so that the text cannot forge a line of its own.
std::string PrintableLine(std::string_view text);

}  // namespace berth::inline base
