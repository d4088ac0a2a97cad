// Converts measurements between double and Value (a JSON tree). NaN corresponds to null.
#pragma once

#include <charconv>
#include <cmath>

#include "document/value.h"

namespace berth::inline document {

inline Value Figure(double number, int decimals = 3) {
  if (!std::isfinite(number)) return {};
  const double scale = std::pow(10, decimals);
  return Value::Number(fmt::format("{}", std::round(number * scale) / scale + 0.0));
}

inline double FigureIn(const Value& value) {
  double number = NAN;
  std::from_chars(value.text().data(), value.text().data() + value.text().size(), number);
  return number;
}

}  // namespace berth::inline document
