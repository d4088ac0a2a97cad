// The values of CEL expressions. They are immutable, and cheap to copy.
#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/result.h"
#include "base/text.h"

namespace berth::cel {

struct Value;

struct Null {};
// An input that is not known yet. What depends on it is unknown too.
struct Unknown {};
// Kubernetes' quantity, in thousandths.
struct Quantity {
  __int128 milli = 0;
};
struct Semver {
  std::int64_t major = 0;
  std::int64_t minor = 0;
  std::int64_t patch = 0;
  std::string prerelease;
};
struct Optional {
  std::shared_ptr<const Value> value;  // Null if there is none.
};
struct Map {
  std::map<std::string, Value, std::less<>> members;
  bool defaults_to_empty = false;  // A key that it lacks gives an empty map, and no error.
};
using List = std::vector<Value>;

struct Value {
  std::variant<Null, Unknown, bool, std::int64_t, double, std::string, Quantity, Semver, Optional,
               std::shared_ptr<const List>, std::shared_ptr<const Map>>
      data;

  static Value Of(List list) { return {std::make_shared<const List>(std::move(list))}; }
  static Value Of(Map map) { return {std::make_shared<const Map>(std::move(map))}; }

  // Each is null if the value has another type.
  template <class T>
  [[nodiscard]] const T* As() const {
    return std::get_if<T>(&data);
  }
  [[nodiscard]] const List* list() const;
  [[nodiscard]] const Map* map() const;
  [[nodiscard]] std::string_view type_name() const;
};

Result<Quantity> ParseQuantity(std::string_view text);
Result<Semver> ParseSemver(std::string_view text);

// The order of two numbers, or of two scalars of one type. Nothing for any other pair.
std::optional<std::partial_ordering> Compare(const Value& a, const Value& b);

}  // namespace berth::cel
