// The node groups of a replay. Their machines come from the simulated cloud, whichever provider they name.
#pragma once

#include "autoscaler/machine_loop.h"
#include "autoscaler/simulated_work_queue.h"

namespace berth::simulation {

struct GroupBill {
  std::int64_t machines = 0;
  std::int64_t noticed = 0;
  std::int64_t most_at_once = 0;
  double node_seconds = 0;  // Total machine time, counted from when each machine was ordered.
  double gpu_seconds = 0;
  std::optional<Money> price;
};

class SimulatedNodeGroups final : Clock {
 public:
  // `groups` are NodeGroup manifests.
  SimulatedNodeGroups(const std::vector<Value>& groups, const Settings& settings);

  // The scheduling engine, which starts with no nodes and no policy.
  engine::Engine& engine() { return scheduler_.mutable_engine(); }
  // Runs one step of the autoscaler and one scheduling cycle. Call it again at next_wake().
  engine::Plan Decide(Time now);
  [[nodiscard]] Time next_wake() const { return loop_.next_wake(); }
  // Whether a machine is still being provisioned or has yet to be released, so that the cluster may still change.
  [[nodiscard]] bool is_settling() const;
  // Returns each node group's bill. Machines that still exist are charged up to the current time.
  std::map<std::string, GroupBill> Close();

 private:
  [[nodiscard]] Time Now() const override { return now_; }
  void Charge(const manifest::GpuMachine& machine);

  scheduler::Scheduler scheduler_;
  autoscaler::SimulatedWorkQueue work_queue_;
  autoscaler::MachineLoop loop_;
  std::map<std::string, GroupBill> bills_;
  Time now_;
};

}  // namespace berth::simulation
