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
  bool resume = false;     // An evicted job goes on from where it was, as from a checkpoint. Otherwise it starts anew.
  bool estimates = false;  // Asks for a likely start for a sample of the jobs, as each arrives.
  bool preemptible = false;  // Every job may use preemptible nodes.
  Duration grace = Seconds(30);
  // Told now and then how many jobs have ended.
  std::function<void(std::int64_t)> progress;
};

struct JobFate {
  bool gang = false;
  std::optional<Time> first_start;
  Duration waited{};  // After evictions too.
  double gpu_seconds = 0;
  std::int64_t evictions = 0;
  bool finished = false;
  // For a job in the sample that had to wait: when it was told that it would start, if it was told anything.
  bool asked = false;
  std::optional<Time> estimate;
};

struct ReplayResult {
  // What holds from its time until the next one's.
  struct Step {
    Time time;
    std::int64_t allocated_milli = 0;
    std::int64_t waiting = 0;
  };

  std::vector<JobFate> fates;  // By job.
  std::vector<Step> steps;

  std::map<std::string, std::int64_t> evictions;  // By reason.
  double lost_gpu_seconds = 0;
  std::map<std::string, GroupBill> bills;
  std::string first_refusal;  // Why the first job that never finished did not.
};

// A job that can never start is taken out as it arrives, as its owner would do on being told so.
ReplayResult Replay(const Scenario& scenario, const Trace& trace, const ReplayOptions& options);

}  // namespace berth::simulation
