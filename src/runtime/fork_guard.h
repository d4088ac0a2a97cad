// Keeps a fork bomb in a job from exhausting the machine's process table.
#pragma once

#include <cstdint>

namespace berth::runtime {

// Sets RLIMIT_NPROC so that this process and its children cannot fork once their user has half of the machine's maximum
// number of tasks. The kernel exempts root.
void LimitOwnForks();

// Checks this process's descendants against a limit. It recounts them only when the machine's number of tasks has grown
// enough for the limit to be exceeded.
class ForkGuard {
 public:
  explicit ForkGuard(std::int64_t limit);

  bool IsOverLimit();

 private:
  std::int64_t limit_;
  std::int64_t own_ = 0;  // Descendants at the last count.
  std::int64_t fewest_;   // The machine's lowest number of tasks since that count.
};

}  // namespace berth::runtime
