// Lets each caller make a burst of requests, and after that so many a second. For any number of threads.
#pragma once

#include <map>
#include <mutex>
#include <string>

#include "base/clock.h"

namespace berth::net {

class RateLimit {
 public:
  // Requires at most 1,000 a second.
  RateLimit(int per_second, int burst) : per_second_(per_second), burst_(burst) {}

  // Counts a request, unless it is one too many. `now` is an Uptime().
  Status Admit(const std::string& caller, Duration now);

 private:
  int per_second_;
  int burst_;
  std::mutex mutex_;
  std::map<std::string, Duration> paid_at_;  // When each will have its whole burst again.
};

}  // namespace berth::net
