// The scheduler's part of /metrics: queues, waits, evictions, nodes and the time that decisions take.
#pragma once

#include <span>

#include "document/exposition.h"
#include "scheduler/scheduler.h"

namespace berth::scheduler {

class SchedulerMetrics {
 public:
  // Calls Scheduler::Decide(). `since` gives when a pod that is started began to wait.
  engine::Plan Decide(Scheduler& scheduler, Time now, const std::function<Time(const std::string&)>& since);
  void Write(Scheduler& scheduler, Exposition& out) const;

 private:
  struct Histogram {
    std::map<double, std::int64_t> counts;  // Samples per bucket, by upper bound; not cumulative.
    double sum = 0;

    void Add(std::span<const double> bounds, double value);
    void Write(std::span<const double> bounds, const Exposition::Family& family, MetricLabels labels,
               Exposition& out) const;
  };

  Histogram decisions_;
  std::map<std::string, Histogram> waits_;         // By ClusterQueue.
  std::map<std::string, std::int64_t> evictions_;  // Evicted pods, by reason.
};

}  // namespace berth::scheduler
