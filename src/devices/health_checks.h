// Runs the operator's health check program, which a card must pass before it gets a job: when berth starts, and after a
// fault. The program runs separately for each card, and only while that card is idle.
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
  // Without a program, every card passes. `files` must outlive this object.
  HealthChecks(const DriverFiles& files, std::string program) : files_(files), program_(std::move(program)) {}
  HealthChecks(const HealthChecks&) = delete;
  HealthChecks& operator=(const HealthChecks&) = delete;
  // Kills the checks that run.
  ~HealthChecks();

  // Call for each card on each inspection. A card that has jobs when first seen keeps taking more, until it is idle.
  void Observe(const std::string& uuid, bool is_unsound, bool is_held);
  // Has the card checked again, before it gets another job.
  void Require(const std::string& uuid);
  void RetryFailed();

  // Whether to call Start() once the card is idle.
  [[nodiscard]] bool IsDue(const std::string& uuid) const;
  // Starts a card's check. `devices` are the UUIDs that CUDA can use: the card's, or its MIG instances'.
  void Start(const std::string& uuid, const Strings& devices);
  // Collects the results of finished checks, waiting until Uptime() reaches `until` at most.
  void Collect(Duration until);

  [[nodiscard]] bool IsRunning(const std::string& uuid) const;
  [[nodiscard]] bool is_running() const;
  // Why the health check keeps jobs off the card; empty if it does not.
  [[nodiscard]] std::string WhyWithheld(const std::string& uuid) const;

 private:
  enum class State : std::uint8_t { kDueWhenIdle, kDue, kRunning, kFailed, kPassed };
  struct Check {
    State state = State::kDue;
    std::future<Status> result;
    std::shared_ptr<std::atomic<pid_t>> group;  // The check's process group; 0 unless it is running.
    std::string failure;
    Duration retry_at{};
  };

  const DriverFiles& files_;
  std::string program_;
  std::map<std::string, Check> checks_;  // By card UUID.
};

}  // namespace berth::devices
