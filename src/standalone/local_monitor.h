// The monitor of one server. It is told only of what has been committed.
#pragma once

#include "devices/device_manager.h"
#include "monitoring/monitor.h"
#include "runtime/runner.h"
#include "standalone/notebook_probes.h"
#include "standalone/simulated_use.h"
#include "store/store.h"

namespace berth::standalone {

class LocalMonitor final : private monitoring::MonitorBackend {
 public:
  // The store, the runner and the keeper, which is null on a simulated server, must outlive it. The scheduler may be
  // replaced.
  LocalMonitor(store::Store& store, runtime::Runner& runner, std::function<scheduler::Scheduler&()> scheduler,
               devices::DeviceManager* device_manager, const monitoring::Monitor::Options& options)
      : store_(store),
        runner_(runner),
        scheduler_(std::move(scheduler)),
        device_manager_(device_manager),
        folders_(options.folder),
        monitor_(*this, options) {}

  void Observe(const ObjectKey& key, const Value* object, Time now);
  // Of a pod that waits.
  [[nodiscard]] Time WaitingSince(const ObjectKey& pod, Time now) const;

  monitoring::Monitor& monitor() { return monitor_; }
  [[nodiscard]] const monitoring::Monitor& monitor() const { return monitor_; }
  // By pod and by owner.
  [[nodiscard]] const std::map<ObjectKey, std::string>& warnings() const { return warnings_; }

 private:
  scheduler::Scheduler& scheduler() override { return scheduler_(); }
  void Sample(const monitoring::HeldJobs& jobs, Duration period, Time now, monitoring::Readings& readings) override;
  [[nodiscard]] std::string UserOf(const Value& pod) const override;
  [[nodiscard]] std::string ResourceIdOf(const std::string& /*node*/) const override { return ""; }
  std::optional<Activity> ActivityOf(const monitoring::UsageSession& notebook) override;
  std::vector<monitoring::WaitingPod> WaitingPods(size_t most) override;
  std::map<std::string, Allocation> PlacedPods() override;
  [[nodiscard]] bool CanReclaim(const monitoring::UsageSession& session) const override {
    return session.owner.kind != "Deployment";
  }
  void Warn(const monitoring::HeldJobs& jobs, const StringMap& warnings) override;
  void Reclaim(const monitoring::HeldJob& job, const std::string& why, Time now) override;

  struct Wait {
    ObjectKey owner;
    Time since;
  };

  store::Store& store_;
  runtime::Runner& runner_;
  std::function<scheduler::Scheduler&()> scheduler_;
  devices::DeviceManager* device_manager_;
  NotebookFolders folders_;
  NotebookProbes probes_;
  std::optional<Terminals> terminals_;  // Of this round, once a notebook has been asked about.
  SimulatedUse simulated_;
  std::map<ObjectKey, Wait> waiting_;
  std::map<ObjectKey, std::string> warnings_;
  monitoring::Monitor monitor_;
};

}  // namespace berth::standalone
