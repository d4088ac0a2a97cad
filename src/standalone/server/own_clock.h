// The time of one server. It follows the system's, but not through a jump: a clock that is wrong for a moment must not
// end jobs at their limits, prune their logs or bill a year.
#pragma once

#include "base/clock.h"

namespace berth::standalone {

// For one thread.
class OwnClock final : public Clock {
 public:
  OwnClock();

  [[nodiscard]] Time Now() const override;

 private:
  mutable Time booted_;  // By the system's time, when that was last followed.
  mutable bool is_apart_ = false;
};

}  // namespace berth::standalone
