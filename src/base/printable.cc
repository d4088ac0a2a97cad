#include "base/printable.h"

#include <fmt/core.h>

#include <boost/locale/utf.hpp>

namespace berth::inline base {
namespace {

namespace utf = boost::locale::utf;

bool IsControl(utf::code_point c) {
  const bool changes_direction =
      c == 0x61C || c == 0x200E || c == 0x200F || (c >= 0x202A && c <= 0x202E) || (c >= 0x2066 && c <= 0x2069);
  return c < 0x20 || (c >= 0x7F && c <= 0x9F) || c == 0x2028 || c == 0x2029 || changes_direction;
}

std::string Escape(std::string_view text, bool keeps_layout) {
  std::string safe;
  safe.reserve(text.size());
  for (const auto* at = text.begin(); at != text.end();) {
    if (*at >= ' ' && *at <= '~') {
      safe += *at++;
      continue;
    }
    const auto* const start = at;
    const utf::code_point c = utf::utf_traits<char>::decode(at, text.end());
    if (c == utf::illegal || c == utf::incomplete) {
      safe += "\xEF\xBF\xBD";
      at = start + 1;
    } else if (c == '\n') {
      safe += keeps_layout ? "\n" : "\\n";
    } else if (c == '\t') {
      safe += keeps_layout ? "\t" : "\\t";
    } else if (IsControl(c)) {
      safe += fmt::format("\\u{:04x}", c);
    } else {
      safe.append(start, at);
    }
  }
  return safe;
}

}  // namespace

std::string Printable(std::string_view text) { return Escape(text, true); }
std::string PrintableLine(std::string_view text) { return Escape(text, false); }

}  // namespace berth::inline base
