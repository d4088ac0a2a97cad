// Keeps a job that forks for ever from taking the machine's processes.
#pragma once

#include <cstdint>

namespace berth::runtime {

// From now on, this process and its children cannot fork once their user has half of what the machine can hold. The
// kernel does not hold root to that.
void LimitOwnForks();

// Counts this process's descendants, but only when the machine has gained enough tasks for them to be over the limit.
class ForkGuard {
 public:
  explicit ForkGuard(std::int64_t limit);

  bool IsOverLimit();

 private:
  std::int64_t limit_;
  std::int64_t own_ = 0;  // At the last count.
  std::int64_t fewest_;   // On the machine, since then.
};

}  // namespace berth::runtime
