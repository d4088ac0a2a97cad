// The server's clock. It follows the system clock but ignores large jumps: a clock that is briefly wrong must not end
// jobs at their time limits, prune their logs or bill a year of usage.
#pragma once

#include "base/clock.h"

namespace berth::standalone {

// Not thread-safe.
class OwnClock final : public Clock {
 public:
  OwnClock();

  [[nodiscard]] Time Now() const override;

 private:
  mutable Time booted_;  // The boot time by the system clock, as of the last time that the clocks agreed.
  mutable bool is_apart_ = false;
};

}  // namespace berth::standalone
