#include <algorithm>
#include <array>
#include <charconv>

#include "document/yaml.h"

namespace berth::inline document {
namespace {

constexpr std::string_view kDigits = "0123456789";

bool IsOneOf(std::string_view text, std::initializer_list<std::string_view> words) {
  return std::find(words.begin(), words.end(), text) != words.end();
}

std::string_view TakeDigits(std::string_view& text) {
  const std::string_view digits = text.substr(0, text.find_first_not_of(kDigits));
  text.remove_prefix(digits.size());
  return digits;
}

// Converts an integer with a base prefix to decimal: 0x1F, 0o17, 0b11, or an octal file mode such as 0644.
std::optional<std::string> PrefixedInteger(std::string_view text) {
  constexpr std::array<std::pair<std::string_view, int>, 4> kBases{{{"0x", 16}, {"0o", 8}, {"0b", 2}, {"0", 8}}};
  for (const auto& [prefix, base] : kBases) {
    if (!text.starts_with(prefix)) continue;
    std::uint64_t number = 0;
    const auto [end, error] = std::from_chars(text.begin() + prefix.size(), text.end(), number, base);
    if (error == std::errc() && end == text.end()) return std::to_string(number);
  }
  return std::nullopt;
}

// Rewrites decimal numbers such as ".5", "1." and "09" as valid JSON numbers.
std::optional<std::string> Decimal(std::string_view text) {
  std::string_view whole = TakeDigits(text);
  std::string_view fraction;
  if (text.starts_with('.')) {
    text.remove_prefix(1);
    fraction = TakeDigits(text);
  }
  if (whole.empty() && fraction.empty()) return std::nullopt;
  const std::string_view exponent = text;
  if (text.starts_with('e') || text.starts_with('E')) {
    text.remove_prefix(text.size() > 1 && (text[1] == '+' || text[1] == '-') ? 2 : 1);
    // kubectl reads a number too large for a double as a string. Commit hashes such as 12e45678 rely on that.
    const auto power = ParseInt(TakeDigits(text));
    if (!power || *power > 308) return std::nullopt;
  }
  if (!text.empty()) return std::nullopt;
  whole.remove_prefix(std::min(whole.find_first_not_of('0'), whole.size()));
  return fmt::format("{}{}{}{}", whole.empty() ? "0" : whole, fraction.empty() ? "" : ".", fraction, exponent);
}

}  // namespace

Value ResolvePlainScalar(std::string_view text) {
  if (IsOneOf(text, {"", "~", "null", "Null", "NULL"})) return {};
  if (IsOneOf(text, {"true", "True", "TRUE", "yes", "Yes", "YES", "on", "On", "ON", "y", "Y"})) return true;
  if (IsOneOf(text, {"false", "False", "FALSE", "no", "No", "NO", "off", "Off", "OFF", "n", "N"})) return false;
  if (text.find_first_of("0123456789+-.") != 0) return text;
  std::string digits(text.substr(text[0] == '-' || text[0] == '+' ? 1 : 0));
  std::erase(digits, '_');
  auto number = PrefixedInteger(digits);
  if (!number) number = Decimal(digits);
  return number ? Value::Number((text[0] == '-' ? "-" : "") + *number) : Value(text);
}

}  // namespace berth::inline document
