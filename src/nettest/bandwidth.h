// What a run of NVIDIA's nccl-tests measured, and whether that is what its hardware should reach. Bandwidths are bus
// bandwidths, in 10^9 bytes a second.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/text.h"

namespace berth::nettest {

struct NcclRun {
  std::string collective;  // Such as "all_reduce". This and the next three fields are empty if the log omits them.
  Strings hosts;
  std::int64_t ranks = 0;
  std::string product;
  std::int64_t largest_bytes = 0;
  double bandwidth = 0;            // The out-of-place bus bandwidth at the largest measured message size.
  std::int64_t largest_begun = 0;  // The largest message size that was started, even if it has no result.
  bool has_wrong_values = false;
  bool crashed = false;
  bool used_sockets = false;

  [[nodiscard]] bool is_cut() const { return largest_begun > largest_bytes; }
};

// Hardware and bandwidth given by the user, which override the log and the defaults.
struct Baseline {
  std::string product;
  std::int64_t nodes = 0;
  std::int64_t gpus_per_node = 0;
  std::int64_t gigabits_per_gpu = 0;
  std::optional<double> bandwidth;
};

struct Verdict {
  enum class Kind : std::uint8_t { kGood, kUnjudged, kSlow, kWrong, kFailed };

  Kind kind = Kind::kUnjudged;
  std::optional<double> expected{};
  std::string message{};

  [[nodiscard]] bool is_bad() const { return kind >= Kind::kSlow; }
};
std::string_view NameOf(Verdict::Kind kind);

Verdict Judge(const NcclRun& run, const Baseline& baseline);

}  // namespace berth::nettest
