// Replays a trace over time through the engine, on a virtual clock.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "simulation/scenario.h"
#include "simulation/simulated_node_groups.h"

namespace berth::simulation {

struct ReplayOptions {
  bool durations_as_limits = false;
  // For the jobs that have no Workload::checkpoint_every of their own. A job that resumes may also be moved.
  std::optional<Duration> checkpoint_every;
  bool estimates = false;    // Estimates the start time of a sample of the jobs, as each arrives.
  bool preemptible = false;  // Every job may use preemptible nodes.
  Duration grace = Seconds(30);
  // Called periodically with the number of finished jobs.
  std::function<void(std::int64_t)> progress;
};

struct JobOutcome {
  bool gang = false;
  std::optional<Time> first_start;
  Duration waited{};  // Total time pending, including after evictions.
  double gpu_seconds = 0;
  std::int64_t evictions = 0;
  double lost_gpu_seconds = 0;
  bool within_quota = false;  // It fitted its queue's own quota when it arrived, beside the jobs that waited there.
  bool finished = false;
  // Whether a start estimate was requested (only for sampled jobs that had to wait), and the estimate, if any.
  bool asked = false;
  std::optional<Time> estimate;
};

struct ReplayResult {
  // The cluster's state from this step's time until the next step's.
  struct Step {
    Time time;
    std::int64_t allocated_milli = 0;
    std::int64_t waiting = 0;
  };

  std::vector<JobOutcome> fates;  // The outcome of each job, in trace order.
  std::vector<Step> steps;

  std::map<std::string, std::int64_t> evictions;  // The number of evictions for each reason.
  double unfair_gpu_seconds = 0;                  // See fair_shares.h.
  std::chrono::nanoseconds slowest_decision{};
  std::map<std::string, GroupBill> bills;
  std::string first_refusal;  // Why the first job that was dropped could not finish.
};

// A job that can never start is withdrawn on arrival, as its owner would do on seeing the reason.
ReplayResult Replay(const Scenario& scenario, const Trace& trace, const ReplayOptions& options);

}  // namespace berth::simulation
