#include "model/money.h"

#include <algorithm>

#include "base/text.h"

namespace berth::inline model {

Result<Money> ParseMoney(std::string_view text) {
  constexpr std::int64_t kMost = 1'000'000'000 * kMilli;
  const std::string_view digits = text.substr(text.starts_with('$') ? 1 : 0);
  const auto quantity = ParseQuantity(digits);
  if (!quantity || digits.find_first_not_of("0123456789.") != std::string_view::npos || quantity->milli > kMost)
    return Fail("{} is no price; write dollars as in 23.60", Quoted(text));
  return Money{quantity->milli};
}

std::string FormatMoney(Money money) {
  std::string text = fmt::format("{}.{:03}", money.value / kMilli, money.value % kMilli);
  if (text.ends_with('0')) text.pop_back();
  return text;
}

}  // namespace berth::inline model
