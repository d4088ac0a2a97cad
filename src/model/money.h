// Prices, in thousandths of a dollar.
#pragma once

#include "model/quantity.h"

namespace berth::inline model {

using Money = Amount<struct MoneyUnit>;

// Parses dollars, such as "23.6" or "$23.60".
Result<Money> ParseMoney(std::string_view text);
// Formats dollars as "23.60", with a third decimal if it is not zero.
std::string FormatMoney(Money money);

}  // namespace berth::inline model
