// Comparison operators that are given as text, as in a JSONPath filter or a pipeline's condition.
#pragma once

#include <compare>
#include <string_view>

namespace berth::inline base {

// `comparison` is one of ==, !=, <, <=, > and >=. Values that are unordered satisfy only !=.
inline bool Satisfies(std::partial_ordering order, std::string_view comparison) {
  if (comparison == "!=") return std::is_neq(order);
  return (std::is_eq(order) && comparison.ends_with('=')) || (std::is_lt(order) && comparison.starts_with('<')) ||
         (std::is_gt(order) && comparison.starts_with('>'));
}

}  // namespace berth::inline base
