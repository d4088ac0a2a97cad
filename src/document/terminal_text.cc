#include "document/terminal_text.h"

#include "document/encoding.h"

namespace berth::inline document {
namespace {

// The length of the terminal escape sequence at the start of `text`, or 0 if there is none.
size_t LengthOfCode(std::string_view text) {
  constexpr size_t kLongest = 256;
  text = text.substr(0, kLongest);
  if (text.starts_with("\x1b]")) return text.substr(0, text.find('\n')).find('\a') + 1;  // Sets the window title.
  // The escape character itself is often lost, or shown as something else.
  for (const std::string_view opening : {"\x1b[", "^[[", "\xEF\xBF\xBD[", "["}) {
    const size_t end =
        text.starts_with(opening) ? text.find_first_not_of("0123456789;?", opening.size()) : std::string_view::npos;
    if (end == std::string_view::npos) continue;
    if (text[end] == 'm' || text[end] == 'K' ||
        (opening != "[" && std::isalpha(static_cast<unsigned char>(text[end])) != 0))
      return end + 1;
  }
  return 0;
}

}  // namespace

std::string CleanTerminalText(std::string_view bytes) {
  const std::string text = ToUtf8(bytes);
  std::string clean;
  for (std::string_view rest = text; !rest.empty(); rest.remove_prefix(1)) {
    if (const size_t length = LengthOfCode(rest); length > 0) {
      rest.remove_prefix(length - 1);
    } else if (rest.starts_with("\xC2\xA0")) {
      rest.remove_prefix(1);
      clean += ' ';
    } else if (rest.front() != '\x1b' && !rest.starts_with("\r\n")) {
      clean += rest.front() == '\r' ? '\n' : rest.front();
    }
  }
  return clean;
}

}  // namespace berth::inline document
