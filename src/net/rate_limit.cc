#include "net/rate_limit.h"

#include <algorithm>

namespace berth::net {

Status RateLimit::Admit(const std::string& caller, Duration now) {
  const std::lock_guard lock(mutex_);
  if (!paid_at_.contains(caller)) std::erase_if(paid_at_, [&](const auto& entry) { return entry.second <= now; });
  const Duration each = Duration(Seconds(1)) / per_second_;
  Duration& paid_at = paid_at_[caller];
  const Duration next = std::max(paid_at, now) + each;
  if (next > now + burst_ * each) return Fail("these are too many requests; keep to {} a second", per_second_);
  paid_at = next;
  return {};
}

}  // namespace berth::net
