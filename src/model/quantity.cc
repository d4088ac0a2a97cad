#include "model/quantity.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace berth::inline model {
namespace {

constexpr std::array<std::string_view, 7> kBinarySuffixes{"", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"};
constexpr std::array<std::string_view, 10> kDecimalSuffixes{"n", "u", "m", "", "k", "M", "G", "T", "P", "E"};

// The number digits * 10^exponent.
struct Decimal {
  Total digits = 0;
  std::int64_t exponent = 0;
};

std::optional<Decimal> ParseDecimal(std::string_view text) {
  constexpr Total kRoom = Total{10'000'000'000} * 1'000'000'000;  // 20 digits times 2^60 still fit a Total.
  if (text.find_first_not_of('.') == std::string_view::npos || text.find('.') != text.rfind('.')) return std::nullopt;
  Decimal number;
  bool after_point = false;
  bool dropped = false;
  for (const char c : text) {
    if (c == '.') {
      after_point = true;
    } else if (number.digits < kRoom) {
      number = {number.digits * 10 + (c - '0'), number.exponent - (after_point ? 1 : 0)};
    } else {
      dropped |= c != '0';
      number.exponent += after_point ? 0 : 1;
    }
  }
  number.digits += dropped ? 1 : 0;
  return number;
}

std::optional<Decimal> Scale(Decimal number, std::string_view suffix) {
  if (const auto* at = std::ranges::find(kBinarySuffixes, suffix); at != kBinarySuffixes.end()) {
    return Decimal{number.digits << (10 * (at - kBinarySuffixes.begin())), number.exponent};
  }
  if (const auto* at = std::ranges::find(kDecimalSuffixes, suffix); at != kDecimalSuffixes.end()) {
    return Decimal{number.digits, number.exponent + 3 * (at - kDecimalSuffixes.begin() - 3)};
  }
  if (suffix[0] != 'e' && suffix[0] != 'E') return std::nullopt;
  const auto power = ParseInt(suffix.substr(suffix.substr(1).starts_with('+') ? 2 : 1));
  if (!power) return std::nullopt;
  constexpr std::int64_t kFarthest = std::int64_t{1} << 40;
  return Decimal{number.digits, number.exponent + std::clamp(*power, -kFarthest, kFarthest)};
}

struct Rounded {
  std::int64_t value;
  bool exact;
};

Rounded RoundUp(Decimal number) {
  bool exact = true;
  for (; number.exponent > 0 && number.digits > 0 && number.digits < kSaturated; --number.exponent) number.digits *= 10;
  for (; number.exponent < 0 && number.digits > 0; ++number.exponent) {
    exact &= number.digits % 10 == 0;
    number.digits /= 10;
  }
  return {Saturate(number.digits + (exact ? 0 : 1)), exact};
}

// Suggests a correction for common misspellings of a quantity: "4GB", "4 Gi", "4gi".
std::string SuggestSpelling(std::string_view digits, std::string_view suffix) {
  const std::string lower = Lower(Trim(suffix));
  for (const std::string_view binary : kBinarySuffixes) {
    const std::string unit = Lower(binary);
    if (digits.empty() || unit.empty()) continue;
    if (Contains({unit, unit + "b", unit.substr(0, 1), unit.substr(0, 1) + "b"}, lower)) {
      return fmt::format("did you mean {}{}?", digits, binary);
    }
  }
  return "write a number, with a unit if it needs one, such as 2, 500m or 4Gi";
}

std::string TrimZeros(std::string decimal) {
  decimal.erase(decimal.find_last_not_of('0') + 1);
  if (decimal.ends_with('.')) decimal.pop_back();
  return decimal;
}

}  // namespace

Result<Quantity> ParseQuantity(std::string_view text) {
  const std::string_view rest = text.substr(text.starts_with('+') || text.starts_with('-') ? 1 : 0);
  const std::string_view digits = rest.substr(0, rest.find_first_not_of("0123456789."));
  const std::string_view suffix = rest.substr(digits.size());
  auto number = ParseDecimal(digits);
  if (number) number = Scale(*number, suffix);
  if (!number) return Fail("{} is not a quantity; {}", Quoted(text), SuggestSpelling(digits, suffix));
  if (text.starts_with('-') && number->digits != 0) return Fail("{} is negative; write 0 or more", Quoted(text));
  const Rounded units = RoundUp(*number);
  return Quantity{units.value, RoundUp({number->digits, number->exponent + 3}).value, units.exact};
}

bool CountsBytes(std::string_view resource) {
  return resource == kMemory || resource == "ephemeral-storage" || resource.starts_with("hugepages-");
}

std::int64_t AmountIn(std::string_view resource, Quantity quantity) {
  return CountsBytes(resource) ? quantity.units : quantity.milli;
}

std::int64_t AmountOf(const Resources& resources, std::string_view resource) {
  const auto found = resources.find(resource);
  return found == resources.end() ? 0 : found->second;
}

void AddTo(Resources& sum, const Resources& more) {
  for (const auto& [resource, amount] : more) sum[resource] = Saturate(Total{sum[resource]} + amount);
}

void RaiseTo(Resources& peak, const Resources& other) {
  for (const auto& [resource, amount] : other) peak[resource] = std::max(peak[resource], amount);
}

std::int64_t ToQuotaUnits(std::string_view resource, std::int64_t amount) {
  return resource == kGpu ? Saturate(Total{amount} * kMilli * kMilli) : amount;
}

std::int64_t FromQuotaUnits(std::string_view resource, std::int64_t units) {
  return resource == kGpu && units > 0 && units < kSaturated ? (units - 1) / (kMilli * kMilli) + 1 : units;
}

std::string FormatQuantity(std::string_view resource, std::int64_t amount) {
  if (!CountsBytes(resource))
    return amount % kMilli == 0 ? std::to_string(amount / kMilli) : fmt::format("{}m", amount);
  size_t unit = 0;
  for (; amount != 0 && amount % 1024 == 0; amount /= 1024) ++unit;
  return fmt::format("{}{}", amount, kBinarySuffixes[unit]);
}

std::string FormatAmount(std::string_view resource, std::int64_t amount) {
  if (!CountsBytes(resource)) return TrimZeros(fmt::format("{}.{:03}", amount / kMilli, amount % kMilli));
  if (std::string exact = FormatQuantity(resource, amount); exact.size() <= 7) return exact;
  size_t unit = 0;
  auto scaled = static_cast<double>(amount);
  for (; scaled >= 1024; scaled /= 1024) ++unit;
  return TrimZeros(fmt::format("{:.2f}", scaled)).append(kBinarySuffixes[unit]);
}

std::string DescribeAmount(std::string_view resource, std::int64_t amount) {
  const std::string figure = (amount == kSaturated ? "over " : "") + FormatAmount(resource, amount);
  const char* plural = amount == kMilli ? "" : "s";
  if (resource == kGpu) return fmt::format("{} GPU{}", figure, plural);
  if (resource == kCpu) return fmt::format("{} CPU{}", figure, plural);
  if (resource == kPods) return fmt::format("{} pod slot{}", figure, plural);
  return fmt::format("{} of {}", figure, resource);
}

bool IsRdmaResource(std::string_view resource) {
  static const Strings kMarks{"rdma", "/roce", "sriov", "mlnx", "hostdev", "infiniband"};
  return resource == "vpc.amazonaws.com/efa" || std::ranges::any_of(kMarks, [&](const std::string& mark) {
           return resource.find(mark) != std::string_view::npos;
         });
}

}  // namespace berth::inline model
