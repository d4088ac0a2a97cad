// Resource amounts. All are saturating integers, so that a huge request cannot overflow and appear to fit.
#pragma once

#include <compare>
#include <cstdint>
#include <limits>
#include <map>
#include <string>
#include <string_view>

#include "base/result.h"

namespace berth::inline model {

inline constexpr std::int64_t kSaturated = std::numeric_limits<std::int64_t>::max();
inline constexpr std::int64_t kMilli = 1000;

// A running sum of amounts. It is wide enough never to saturate, so what was added can be taken away exactly.
using Total = __int128;

constexpr std::int64_t Saturate(Total total) {
  if (total > kSaturated) return kSaturated;
  return total < -kSaturated ? -kSaturated : static_cast<std::int64_t>(total);
}

// amount * times / over, rounded down, for non-negative amounts. Avoids slow 128-bit division where it can.
constexpr std::int64_t Scale(std::int64_t amount, std::int64_t times, std::int64_t over) {
  const Total product = Total{amount} * times;
  return product <= kSaturated ? static_cast<std::int64_t>(product) / over : Saturate(product / over);
}

template <class Unit>
struct Amount {
  std::int64_t value = 0;
  auto operator<=>(const Amount&) const = default;
};
using Bytes = Amount<struct BytesUnit>;
using MilliGpu = Amount<struct MilliGpuUnit>;
using NanoGpu = Amount<struct NanoGpuUnit>;

constexpr Bytes Mebibytes(std::int64_t count) { return {Saturate(Total{count} << 20)}; }

// A Kubernetes quantity, rounded up as Kubernetes rounds it.
struct Quantity {
  std::int64_t units = 0;
  std::int64_t milli = 0;
  bool whole = true;
};

// Parses any form that Kubernetes accepts: 2, 0.5, 500m, 4Gi, 4G, 4e9. A negative quantity is an error.
Result<Quantity> ParseQuantity(std::string_view text);

inline constexpr const char* kCpu = "cpu";
inline constexpr const char* kMemory = "memory";
inline constexpr const char* kPods = "pods";
inline constexpr const char* kGpu = "nvidia.com/gpu";

// Amounts by resource name. Memory and storage count bytes; everything else counts thousandths.
using Resources = std::map<std::string, std::int64_t, std::less<>>;

bool CountsBytes(std::string_view resource);
bool IsRdmaResource(std::string_view resource);
std::int64_t AmountIn(std::string_view resource, Quantity quantity);
std::int64_t AmountOf(const Resources& resources, std::string_view resource);
void AddTo(Resources& sum, const Resources& more);
void RaiseTo(Resources& peak, const Resources& other);

// Convert to and from quota units. Quota counts GPUs in billionths, since a memory share is rarely a whole number of
// thousandths of its card. The amounts of other resources are unchanged.
std::int64_t ToQuotaUnits(std::string_view resource, std::int64_t amount);
std::int64_t FromQuotaUnits(std::string_view resource, std::int64_t units);

// Formats an amount exactly, as Kubernetes writes it: "500m", "4Gi".
std::string FormatQuantity(std::string_view resource, std::int64_t amount);
// Formats an amount for people, possibly rounded: "0.5", "1.07Gi".
std::string FormatAmount(std::string_view resource, std::int64_t amount);
// Formats an amount with the resource's name: "2 GPUs", "0.5 CPUs", "4Gi of memory".
std::string DescribeAmount(std::string_view resource, std::int64_t amount);

}  // namespace berth::inline model
