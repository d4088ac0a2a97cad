// Monitors GPU use on a cluster. It runs apart from the controller, so that its load can never delay scheduling. It
// stops idle notebooks itself; for an idle job it annotates the pods, and the controller suspends the job.
#pragma once

#include "controller/cluster_cache.h"
#include "controller/monitor/cluster_probes.h"
#include "controller/monitor/scraper.h"
#include "controller/shared_key.h"
#include "monitoring/monitor.h"

namespace berth::controller {

class ClusterMonitor final : private monitoring::MonitorBackend {
 public:
  // The session must outlive it. berth itself is in `ns`.
  ClusterMonitor(kube::Session& session, const std::string& ns, Strings exporters_namespaces,
                 std::string agent_token_file, const monitoring::Monitor::Options& options);
  ClusterMonitor(const ClusterMonitor&) = delete;
  ClusterMonitor& operator=(const ClusterMonitor&) = delete;

  void Step();
  [[nodiscard]] bool is_informed() const;
  [[nodiscard]] const std::string& key() const { return key_.text(); }
  monitoring::Monitor& monitor() { return monitor_; }

 private:
  struct RunningPod {
    std::string origin;  // "http://IP:PORT" of a notebook's pod; otherwise empty.
    std::string warning;
    bool is_marked_for_reclaim = false;
    bool is_ours = false;
    bool is_sandboxed = false;
  };

  scheduler::Scheduler& scheduler() override { return cache_.scheduler(); }
  void Sample(const monitoring::HeldJobs& jobs, Duration period, Time now, monitoring::Readings& readings) override;
  [[nodiscard]] std::string UserOf(const Value& pod) const override;
  [[nodiscard]] std::string ResourceIdOf(const std::string& node) const override {
    return resource_ids_.contains(node) ? resource_ids_.at(node) : "";
  }
  std::optional<Activity> ActivityOf(const monitoring::UsageSession& notebook) override;
  std::vector<monitoring::WaitingPod> WaitingPods(size_t most) override;
  std::map<std::string, Allocation> PlacedPods() override { return placed_; }
  [[nodiscard]] bool CanReclaim(const monitoring::UsageSession& session) const override;
  void Warn(const monitoring::HeldJobs& jobs, const StringMap& warnings) override;
  void Reclaim(const monitoring::HeldJob& job, const std::string& why, bool for_others, Time now) override;

  void ObserveSetting(const ObjectKey& key, const Value* object);
  void ObservePod(const ObjectKey& key, const Value* pod);
  void Tell(const monitoring::UsageSession& session, const char* annotation, const std::string& text);
  void ReportAlarms(Time now);

  kube::Session& session_;
  kube::Api api_;
  Events events_{api_};
  monitoring::Monitor monitor_;
  Scraper scraper_;
  ClusterProbes probes_{session_.http(), monitor_.period()};
  SharedKey key_;
  StringMap resource_ids_;
  std::map<ObjectKey, Value> notebooks_;
  std::map<ObjectKey, RunningPod> running_;   // Running pods that hold GPUs.
  std::map<ObjectKey, std::string> waiting_;  // berth's pending pods, as JSON.
  std::map<std::string, Allocation> placed_;
  std::map<std::string, Value> alarm_statuses_;
  ClusterCache cache_;
  std::list<kube::Reflector> reflectors_;
  Time reported_;
  bool follows_pods_ = false;
};

}  // namespace berth::controller
