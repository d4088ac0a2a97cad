// Limits on what a queue or each user may use: GPUs at once, run time, and a budget for a calendar month in UTC.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "model/money.h"

namespace berth::inline model {

// Whose use something is.
struct Consumer {
  std::string ns;
  std::string local_queue;  // Both queues are empty for work that no queue takes.
  std::string cluster_queue;
  std::string user;
  auto operator<=>(const Consumer&) const = default;
};

inline constexpr const char* kEachUser = "*";

struct UsageLimit {
  // Only work in these counts. An empty one stands for any.
  std::string ns;
  std::string local_queue;
  std::string cluster_queue;
  Strings users;  // Each has the limit to themselves. If there are none, it is for all that work together.

  std::optional<std::int64_t> milli_gpus;
  Duration default_time{};
  Duration max_time{};
  std::optional<std::int64_t> monthly_gpu_hours;
  std::optional<Money> monthly_cost;
  bool then_guest = false;  // Past the budget, work runs as a guest instead of waiting.
  std::string fault;
};

struct Spend {
  double gpu_hours = 0;
  double dollars = 0;
};

// What an engine has counted, from which a later one goes on.
struct UseRecord {
  struct PastUse {
    std::string ns;
    std::string local_queue;
    double gpus = 0;
  };

  Time as_of;
  std::vector<std::pair<Consumer, Spend>> spend;  // In the month of `as_of`.
  std::vector<PastUse> past_use;
};

// The use that counts against one limit, of one user or of all.
struct LimitUse {
  std::string user;
  std::int64_t milli_gpus = 0;
  Spend spend;
};

}  // namespace berth::inline model
