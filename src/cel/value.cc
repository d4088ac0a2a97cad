#include "cel/value.h"

#include <algorithm>
#include <array>

#include "model/quantity.h"

namespace berth::cel {
namespace {

// A release follows its prereleases, whose numeric identifiers come before the others.
std::strong_ordering CompareVersions(const Semver& a, const Semver& b) {
  const auto key = [](const Semver& version) {
    std::vector<std::tuple<bool, std::int64_t, std::string>> parts;
    for (const std::string& part : Split(version.prerelease, '.'))
      parts.emplace_back(!ParseInt(part), ParseInt(part).value_or(0), part);
    return std::tuple(version.major, version.minor, version.patch, version.prerelease.empty(), parts);
  };
  return key(a) <=> key(b);
}

std::optional<long double> NumberOf(const Value& value) {
  if (const auto* whole = value.As<std::int64_t>()) return static_cast<long double>(*whole);
  if (const auto* real = value.As<double>()) return *real;
  return std::nullopt;
}

}  // namespace

const List* Value::list() const {
  const auto* shared = As<std::shared_ptr<const List>>();
  return shared != nullptr ? shared->get() : nullptr;
}

const Map* Value::map() const {
  const auto* shared = As<std::shared_ptr<const Map>>();
  return shared != nullptr ? shared->get() : nullptr;
}

std::string_view Value::type_name() const {
  constexpr std::array kNames{"null",     "unknown", "bool",     "int",  "double", "string",
                              "quantity", "semver",  "optional", "list", "map"};
  return kNames[data.index()];
}

Result<Quantity> ParseQuantity(std::string_view text) {
  const bool is_negative = text.starts_with('-');
  const model::Quantity size = BERTH_TRY(model::ParseQuantity(text.substr(is_negative ? 1 : 0)));
  const Total milli = size.whole ? Total{size.units} * kMilli : size.milli;
  return Quantity{is_negative ? -milli : milli};
}

Result<Semver> ParseSemver(std::string_view text) {
  const std::string_view release = text.substr(0, text.find('+'));
  const size_t dash = std::min(release.find('-'), release.size());
  const Strings parts = Split(release.substr(0, dash), '.');
  const auto is_number = [](const std::string& part) { return std::to_string(ParseInt(part).value_or(-1)) == part; };
  if (parts.size() != 3 || !std::ranges::all_of(parts, is_number))
    return Fail("{} is no semantic version; write it as in 1.2.0", Quoted(text));
  return Semver{*ParseInt(parts[0]), *ParseInt(parts[1]), *ParseInt(parts[2]),
                std::string(release.substr(std::min(dash + 1, release.size())))};
}

std::optional<std::partial_ordering> Compare(const Value& a, const Value& b) {
  if (const auto [x, y] = std::pair(NumberOf(a), NumberOf(b)); x && y) return *x <=> *y;
  if (a.data.index() != b.data.index()) return std::nullopt;
  if (const auto* flag = a.As<bool>()) return *flag <=> *b.As<bool>();
  if (const auto* text = a.As<std::string>()) return *text <=> *b.As<std::string>();
  if (const auto* amount = a.As<Quantity>()) return amount->milli <=> b.As<Quantity>()->milli;
  if (const auto* version = a.As<Semver>()) return CompareVersions(*version, *b.As<Semver>());
  return std::nullopt;
}

}  // namespace berth::cel
