// A zone in which a node group could not buy is left alone for a while, and for twice as long after each new failure.
#pragma once

#include <algorithm>

#include "base/clock.h"

namespace berth::autoscaler {

struct ZoneBackoff {
  // With the usual poll period of 5 s, the pause is 1 minute at first, and 30 at most.
  void NoteFailure(Time now, Duration poll) {
    constexpr int kFirstPolls = 12;
    constexpr int kMaxPolls = 360;
    if (until <= now) until = now + poll * std::min(kFirstPolls << std::min(count++, 10), kMaxPolls);
  }

  int count = 0;  // Failures in a row.
  Time until;
  std::int64_t spares = 0;  // The size of the largest order that may still go there during the pause.
};

}  // namespace berth::autoscaler
