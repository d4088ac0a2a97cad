// The monitor's interface to its environment: a standalone server or a cluster.
#pragma once

#include "monitoring/activity.h"
#include "monitoring/usage_session.h"

namespace berth::monitoring {

using Readings = std::map<std::string, NodeReading>;  // By node.

// The usage sessions of one job's pods, by run id.
struct HeldJob {
  std::map<std::string, UsageSession> sessions;

  [[nodiscard]] const UsageSession& first() const { return sessions.begin()->second; }
};
using HeldJobs = std::map<std::string, HeldJob>;  // By UsageLabels::job_id. Every job has a session.

struct WaitingPod {
  Value pod;
  std::string reason;
};

class MonitorBackend {
 public:
  virtual ~MonitorBackend() = default;

  // The scheduler, which has the nodes and the settings.
  virtual scheduler::Scheduler& scheduler() = 0;
  // Refreshes `readings`, either now or asynchronously.
  virtual void Sample(const HeldJobs& jobs, Duration period, Time now, Readings& readings) = 0;
  [[nodiscard]] virtual std::string UserOf(const Value& pod) const = 0;
  // The cloud provider's id for the node, or "".
  [[nodiscard]] virtual std::string ResourceIdOf(const std::string& node) const = 0;

  // The activity of the notebook's server and terminals. The server is asked in one round and its answer is read in the
  // next. Nothing if either is unknown.
  virtual std::optional<Activity> ActivityOf(const UsageSession& notebook) = 0;
  // One pod from each of the first `most` pending jobs.
  virtual std::vector<WaitingPod> WaitingPods(size_t most) = 0;
  // What each pod on a node holds, by PodId().
  virtual std::map<std::string, Allocation> PlacedPods() = 0;
  // Whether the session's job can be stopped without being lost, and is not a service.
  [[nodiscard]] virtual bool CanReclaim(const UsageSession& session) const = 0;
  // Publishes the idle warnings. `warnings` is the complete current set, by job id.
  virtual void Warn(const HeldJobs& jobs, const StringMap& warnings) = 0;
  // Stops a notebook, or evicts a job; see workloads::HoldAfterReclaim(). Called again each round until the pods stop.
  virtual void Reclaim(const HeldJob& job, const std::string& why, bool for_others, Time now) = 0;
};

}  // namespace berth::monitoring
