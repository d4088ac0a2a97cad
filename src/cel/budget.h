// What one evaluation may still do. A step is about one operation, or ten bytes of text.
#pragma once

#include "base/result.h"

namespace berth::cel {

class Budget {
 public:
  Status Spend(size_t steps) {
    spent_ += steps;
    return is_spent() ? Fail("it takes over {} steps, which is the limit", kMaxSteps) : Status();
  }
  [[nodiscard]] size_t spent() const { return spent_; }
  [[nodiscard]] bool is_spent() const { return spent_ > kMaxSteps; }

 private:
  static constexpr size_t kMaxSteps = 1'000'000;
  size_t spent_ = 0;
};

}  // namespace berth::cel
