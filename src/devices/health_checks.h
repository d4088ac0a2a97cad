// The operator's program that a card must pass before it gets a job: when berth starts, and after a fault. It runs once
// for each card, only while that is idle.
#pragma once

#include <atomic>
#include <future>
#include <map>
#include <string>

#include "devices/nvidia/driver_files.h"
#include "model/node.h"

namespace berth::devices {

class HealthChecks {
 public:
  // Without a program, every card passes. `files` must outlive it.
  HealthChecks(const DriverFiles& files, std::string program) : files_(files), program_(std::move(program)) {}
  HealthChecks(const HealthChecks&) = delete;
  HealthChecks& operator=(const HealthChecks&) = delete;
  // Kills the checks that run.
  ~HealthChecks();

  // Takes each card at each look. A card that has jobs when it is first seen goes on taking more, until it is idle.
  void Observe(const std::string& uuid, bool is_unsound, bool is_held);
  // Has the card checked again, before it gets another job.
  void Require(const std::string& uuid);
  void RetryFailed();

  // Whether to call Start() once the card is idle.
  [[nodiscard]] bool IsDue(const std::string& uuid) const;
  // `devices` are what CUDA can use of it: itself, or its MIG instances.
  void Start(const std::string& uuid, const Strings& devices);
  // Takes in the checks that have ended by the time that Uptime() reaches `until`.
  void Collect(Duration until);

  [[nodiscard]] bool IsRunning(const std::string& uuid) const;
  [[nodiscard]] bool is_running() const;
  // Empty for a card that may get jobs.
  [[nodiscard]] std::string WhyWithheld(const std::string& uuid) const;

 private:
  enum class State : std::uint8_t { kDueWhenIdle, kDue, kRunning, kFailed, kPassed };
  struct Check {
    State state = State::kDue;
    std::future<Status> result;
    std::shared_ptr<std::atomic<pid_t>> group;  // Of its processes; 0 unless it runs.
    std::string failure;
    Duration retry_at{};
  };

  const DriverFiles& files_;
  std::string program_;
  std::map<std::string, Check> checks_;  // By UUID.
};

}  // namespace berth::devices
