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

// Parses the whole text as a decimal integer.
std::optional<std::int64_t> ParseInt(std::string_view text);
// Parses the whole text as a finite floating-point number.
std::optional<double> ParseNumber(std::string_view text);

// The enum value called `name`, given all the enum's `names` in order. An unknown name gives the first value.
template <class Enum, class Names>
Enum EnumNamed(const Names& names, std::string_view name) {
  for (size_t i = 0; i < names.size(); ++i) {
    if (names[i] == name) return static_cast<Enum>(i);
  }
  return Enum{};
}

// The words as a command line, each quoted for a shell where it needs that.
std::string ShellLine(Strings words);

// A number with its noun, in the plural if needed: "1 pod", "3 pods".
std::string Count(std::int64_t number, std::string_view noun);
// The text in double quotes, truncated and with control characters escaped, so that input cannot garble a message.
std::string Quoted(std::string_view text);

// The candidate that `word` is most likely a typo of, if any is close.
std::optional<std::string> Nearest(std::string_view word, const Strings& candidates);
// The suffix `; did you mean "x"?` for an error message, or `otherwise` if no candidate is close.
std::string DidYouMean(std::string_view word, const Strings& candidates, std::string_view otherwise = "");

// A hash that is the same on every machine and in every release.
std::uint64_t StableHash(std::string_view text);
// Lays 128 bits out as 8-4-4-4-12 hexadecimal digits.
std::string FormatUuid(std::uint64_t high, std::uint64_t low);
std::string StableUuid(const std::string& seed);
// A suffix for a generated name, derived from `bits`. It has no vowels, so it cannot spell a word.
std::string NameSuffix(std::uint64_t bits, size_t letters);

std::string ToBase64(std::string_view bytes);
// Decodes base64, ignoring white space.
std::optional<std::string> FromBase64(std::string_view text);

}  // namespace berth::inline base
