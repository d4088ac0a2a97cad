// What an operator may choose about scheduling, beside the queues.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "base/clock.h"
#include "model/money.h"

namespace berth::inline model {

enum class Packing : std::uint8_t { kLearned, kFirstFit, kBestFit, kFgd };
inline constexpr std::array<std::string_view, 4> kPackingNames{"learned", "first-fit", "best-fit", "fgd"};

struct Settings {
  Packing packing = Packing::kLearned;
  std::optional<Duration> reserve_after = std::chrono::hours(1);  // Without it, nothing is ever reserved.
  Duration usage_half_life = std::chrono::hours(24);
  std::optional<Money> max_spend;      // An hour, on all node groups together.
  bool hide_other_namespaces = false;  // What is said to one namespace names no workload of another.
};

}  // namespace berth::inline model
