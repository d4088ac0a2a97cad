#include "runtime/fork_guard.h"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>

#include "base/process.h"

namespace berth::runtime {
namespace {

// The machine's number of tasks, from /proc/loadavg: 80 in "0.20 0.18 0.12 1/80 11206".
std::int64_t CountTasks() {
  const Strings parts = Split(ReadFile("/proc/loadavg").value_or(""), '/');
  return ParseInt(Split(parts.back(), ' ').front()).value_or(0);
}

}  // namespace

void LimitOwnForks() {
  rlimit limit{};
  getrlimit(RLIMIT_NPROC, &limit);
  for (const char* path : {"/proc/sys/kernel/pid_max", "/proc/sys/kernel/threads-max"}) {
    if (const auto most = ParseInt(Trim(ReadFile(path).value_or(""))))
      limit.rlim_cur = std::min<rlim_t>(limit.rlim_cur, *most / 2);
  }
  setrlimit(RLIMIT_NPROC, &limit);
}

ForkGuard::ForkGuard(std::int64_t limit) : limit_(limit), fewest_(CountTasks()) {}

bool ForkGuard::IsOverLimit() {
  const std::int64_t tasks = CountTasks();
  fewest_ = std::min(fewest_, tasks);
  if (own_ + tasks - fewest_ <= limit_) return false;
  own_ = std::ssize(DescendantsOf(getpid()));
  fewest_ = tasks;
  return own_ > limit_;
}

}  // namespace berth::runtime
