#include "devices/health_checks.h"

#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/background.h"
#include "base/log.h"

namespace berth::devices {
namespace {

constexpr std::chrono::minutes kTimeLimit(10);
constexpr std::chrono::minutes kRetryAfter(5);

void KillGroup(std::atomic<pid_t>& group) {
  if (const pid_t leader = group.exchange(0); leader > 0) kill(-leader, SIGKILL);
}

}  // namespace

void HealthChecks::Observe(const std::string& uuid, bool is_unsound, bool is_held) {
  if (program_.empty()) return;
  const auto [entry, is_new] = checks_.try_emplace(uuid);
  if (is_new && is_held) entry->second.state = State::kDueWhenIdle;
  if (is_unsound) Require(uuid);
}

void HealthChecks::Require(const std::string& uuid) {
  if (!program_.empty()) checks_[uuid].state = State::kDue;
}

void HealthChecks::RetryFailed() {
  for (auto& [uuid, check] : checks_) check.retry_at = {};
}

bool HealthChecks::IsDue(const std::string& uuid) const {
  const auto found = checks_.find(uuid);
  if (found == checks_.end() || found->second.result.valid()) return false;
  const Check& check = found->second;
  return check.state < State::kRunning || (check.state == State::kFailed && Uptime() >= check.retry_at);
}

HealthChecks::~HealthChecks() {
  for (const auto& [uuid, check] : checks_) {
    if (check.group) KillGroup(*check.group);
  }
}

void HealthChecks::Start(const std::string& uuid, const Strings& devices) {
  Check& check = checks_[uuid];
  check.state = State::kRunning;
  check.group = std::make_shared<std::atomic<pid_t>>();
  const auto detach = [] {
    setsid();
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    return Status();
  };
  Invocation invocation{.command = {program_},
                        .environment = {"BERTH_GPU_UUIDS=" + uuid, "CUDA_VISIBLE_DEVICES=" + Join(devices, ",")},
                        .timeout = kTimeLimit,
                        .prepare = detach,
                        .quotes_output = true,
                        .on_start = [group = check.group](pid_t pid) { *group = pid; }};
  check.result = StartDetached([files = files_, invocation = std::move(invocation), group = check.group] {
    const Result<std::string> output = files.Run(invocation);
    KillGroup(*group);  // Processes that the check left behind would keep the card in use.
    return output.map([](const std::string& /*text*/) {});
  });
}

void HealthChecks::Collect(Duration until) {
  for (auto& [uuid, check] : checks_) {
    if (!HasResult(check.result, until)) continue;
    const Status passed = check.result.get();
    if (check.state != State::kRunning) continue;  // The card has failed meanwhile.
    check.state = passed ? State::kPassed : State::kFailed;
    check.failure = passed ? "" : passed.error().message;
    check.retry_at = Uptime() + kRetryAfter;
    if (!passed) LogWarning(fmt::format("{} has failed its health check: {}", uuid, check.failure));
  }
}

bool HealthChecks::IsRunning(const std::string& uuid) const {
  return checks_.contains(uuid) && checks_.at(uuid).result.valid();
}

bool HealthChecks::is_running() const {
  return std::ranges::any_of(checks_, [](const auto& entry) { return entry.second.result.valid(); });
}

std::string HealthChecks::WhyWithheld(const std::string& uuid) const {
  const State state = checks_.contains(uuid) ? checks_.at(uuid).state : State::kPassed;
  if (state == State::kFailed) return "it has failed its health check: " + checks_.at(uuid).failure;
  if (state == State::kRunning) return "its health check is running";
  return state == State::kDue ? "its health check runs once it is idle" : "";
}

}  // namespace berth::devices
