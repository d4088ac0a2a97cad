// A thread-safe rate limiter. Each caller may make a burst of requests, and then a fixed number per second.
#pragma once

#include <map>
#include <mutex>
#include <string>

#include "base/clock.h"

namespace berth::net {

class RateLimit {
 public:
  // `per_second` must be at most 1,000.
  RateLimit(int per_second, int burst) : per_second_(per_second), burst_(burst) {}

  // Counts a request, or fails if the caller is over its limit. `now` is an Uptime().
  Status Admit(const std::string& caller, Duration now);

 private:
  int per_second_;
  int burst_;
  std::mutex mutex_;
  std::map<std::string, Duration> paid_at_;  // When each caller's full burst is available again.
};

}  // namespace berth::net
