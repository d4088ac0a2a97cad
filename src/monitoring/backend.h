// What the monitor needs of one server, or of a cluster.
#pragma once

#include "monitoring/activity.h"
#include "monitoring/usage_session.h"

namespace berth::monitoring {

using Readings = std::map<std::string, NodeReading>;  // By node.

// The sessions of one job, by run.
struct HeldJob {
  std::map<std::string, UsageSession> sessions;

  [[nodiscard]] const UsageSession& first() const { return sessions.begin()->second; }
};
using HeldJobs = std::map<std::string, HeldJob>;  // By UsageLabels::job_id. None is empty.

struct WaitingPod {
  Value pod;
  std::string reason;
};

class MonitorBackend {
 public:
  virtual ~MonitorBackend() = default;

  // With the nodes and the settings.
  virtual scheduler::Scheduler& scheduler() = 0;
  // Brings the readings up to date, now or in a while.
  virtual void Sample(const HeldJobs& jobs, Duration period, Time now, Readings& readings) = 0;
  [[nodiscard]] virtual std::string UserOf(const Value& pod) const = 0;
  // What its cloud calls the node, or "".
  [[nodiscard]] virtual std::string ResourceIdOf(const std::string& node) const = 0;

  // Of its server, which is asked in one round and has answered by the next, and of its terminals. Nothing if either is
  // not known.
  virtual std::optional<Activity> ActivityOf(const UsageSession& notebook) = 0;
  // One each of the first jobs that wait.
  virtual std::vector<WaitingPod> WaitingPods(size_t most) = 0;
  // What each pod on a node holds, by PodId().
  virtual std::map<std::string, Allocation> PlacedPods() = 0;
  // Whether it can be stopped without being lost, and is no service.
  [[nodiscard]] virtual bool CanReclaim(const UsageSession& session) const = 0;
  // Takes all warnings that stand, by job.
  virtual void Warn(const HeldJobs& jobs, const StringMap& warnings) = 0;
  // Stops a notebook, or sends a job back to its queue. It is asked again in each round until that shows.
  virtual void Reclaim(const HeldJob& job, const std::string& why, Time now) = 0;
};

}  // namespace berth::monitoring
