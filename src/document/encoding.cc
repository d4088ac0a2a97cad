#include "document/encoding.h"

#include <iconv.h>

#include <algorithm>

namespace berth::inline document {
namespace {

std::string Convert(std::string_view bytes, const char* encoding, size_t unit_bytes) {
  constexpr std::string_view kReplacement = "\xEF\xBF\xBD";
  iconv_t converter = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<std::intptr_t>(converter) == -1) return std::string(bytes);
  std::string input(bytes);
  std::string output(bytes.size() * kReplacement.size(), '\0');
  char* from = input.data();
  char* to = output.data();
  size_t left = input.size();
  size_t room = output.size();
  while (left > 0 && iconv(converter, &from, &left, &to, &room) == static_cast<size_t>(-1)) {
    const size_t skipped = std::min(unit_bytes, left);
    from += skipped;
    left -= skipped;
    to = std::copy(kReplacement.begin(), kReplacement.end(), to);
    room -= kReplacement.size();
  }
  iconv_close(converter);
  output.resize(output.size() - room);
  return output;
}

}  // namespace

std::string ToUtf8(std::string_view bytes) {
  if (bytes.starts_with("\xFF\xFE")) return Convert(bytes.substr(2), "UTF-16LE", 2);
  if (bytes.starts_with("\xFE\xFF")) return Convert(bytes.substr(2), "UTF-16BE", 2);
  // Concatenated files may each begin with a byte-order mark.
  constexpr std::string_view kMarkedLine = "\n\xEF\xBB\xBF";
  if (bytes.starts_with(kMarkedLine.substr(1))) bytes.remove_prefix(kMarkedLine.size() - 1);
  std::string text;
  for (size_t at = 0; (at = bytes.find(kMarkedLine)) != std::string_view::npos;
       bytes.remove_prefix(at + kMarkedLine.size()))
    text.append(bytes.substr(0, at + 1));
  text.append(bytes);
  return text;
}

std::string MendUtf8(std::string_view bytes) {
  const bool ascii = std::all_of(bytes.begin(), bytes.end(), [](unsigned char c) { return c < 0x80; });
  return ascii ? std::string(bytes) : Convert(bytes, "UTF-8", 1);
}

Position PositionAt(std::string_view text, size_t offset) {
  const std::string_view before = text.substr(0, offset);
  return {static_cast<std::uint32_t>(std::count(before.begin(), before.end(), '\n') + 1),
          static_cast<std::uint32_t>(before.size() - (before.rfind('\n') + 1) + 1)};
}

}  // namespace berth::inline document
