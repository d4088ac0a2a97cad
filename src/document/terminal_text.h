// Cleans up program output that was copied from a terminal or a web page.
#pragma once

#include <string>
#include <string_view>

namespace berth::inline document {

// Converts the text to UTF-8, removes colour codes, and normalizes no-break spaces and line breaks.
std::string CleanTerminalText(std::string_view bytes);

}  // namespace berth::inline document
