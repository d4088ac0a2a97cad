// A program's output as it comes from a terminal or a web page.
#pragma once

#include <string>
#include <string_view>

namespace berth::inline document {

// As UTF-8, without colour codes, and with plain blanks and line breaks.
std::string CleanTerminalText(std::string_view bytes);

}  // namespace berth::inline document
