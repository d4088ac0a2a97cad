// String helpers for parsers and messages.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace berth::inline base {

using Strings = std::vector<std::string>;

// Keeps empty parts: "a,,b" has three, and "" has one.
Strings Split(std::string_view text, char separator);
// Splits at runs of white space.
Strings Words(std::string_view text);
std::string Join(const Strings& parts, std::string_view separator);
std::string_view Trim(std::string_view text);
std::string Lower(std::string_view text);
bool Contains(const Strings& list, std::string_view item);

// The whole text as a decimal integer.
std::optional<std::int64_t> ParseInt(std::string_view text);
// The same for any finite number.
std::optional<double> ParseNumber(std::string_view text);

// The member of an enumeration whose names are these, in order; its first, if `name` is none of them.
template <class Enum, class Names>
Enum EnumNamed(const Names& names, std::string_view name) {
  for (size_t i = 0; i < names.size(); ++i) {
    if (names[i] == name) return static_cast<Enum>(i);
  }
  return Enum{};
}

// "1 pod", "3 pods".
std::string Count(std::int64_t number, std::string_view noun);
// In double quotes, cut short and with control characters replaced, so that input cannot garble a message.
std::string Quoted(std::string_view text);

// The candidate that `word` is most likely a slip for, if any is close.
std::optional<std::string> Nearest(std::string_view word, const Strings& candidates);
// `; did you mean "x"?`, or `otherwise` when nothing is close.
std::string DidYouMean(std::string_view word, const Strings& candidates, std::string_view otherwise = "");

// A hash that is the same on every machine and in every release.
std::uint64_t StableHash(std::string_view text);
// Lays 128 bits out as 8-4-4-4-12 hexadecimal digits.
std::string FormatUuid(std::uint64_t high, std::uint64_t low);
std::string StableUuid(const std::string& seed);
// For the end of a name. It has no vowels, so no words.
std::string NameSuffix(std::uint64_t bits, size_t letters);

std::string ToBase64(std::string_view bytes);
// Passes over white space.
std::optional<std::string> FromBase64(std::string_view text);

}  // namespace berth::inline base
