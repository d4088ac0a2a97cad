// The node groups of a replay. Whatever their provider, the simulated cloud sells their machines.
#pragma once

#include "autoscaler/machine_loop.h"
#include "autoscaler/simulated_work_queue.h"

namespace berth::simulation {

struct GroupBill {
  std::int64_t machines = 0;
  std::int64_t noticed = 0;
  std::int64_t most_at_once = 0;
  double node_seconds = 0;  // From each order.
  double gpu_seconds = 0;
  std::optional<Money> price;
};

class SimulatedNodeGroups final : Clock {
 public:
  // Takes NodeGroups.
  SimulatedNodeGroups(const std::vector<Value>& groups, const Settings& settings);

  // It has no nodes yet, and no policy.
  engine::Engine& engine() { return scheduler_.mutable_engine(); }
  // Gives machines their turn, and lets the engine decide. It is to be called again at next_wake().
  engine::Plan Decide(Time now);
  [[nodiscard]] Time next_wake() const { return loop_.next_wake(); }
  // Whether a machine is on its way, or is yet to be given back, so that something may still change.
  [[nodiscard]] bool is_settling() const;
  // By group. Machines that are left count until now.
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
