// The simulated cloud. Its machines are SimulatedNodes, and each task is done at once.
#pragma once

#include "autoscaler/work_queue.h"
#include "scheduler/inventory.h"

namespace berth::autoscaler {

class SimulatedWorkQueue final : public CloudWorkQueue, MachineStore, cloud::Provider {
 public:
  // Stores the object under the key, or deletes it if the value is null.
  using Write = std::function<void(const ObjectKey&, const Value*)>;

  // `inventory` and `clock` must outlive the queue.
  SimulatedWorkQueue(const scheduler::Inventory& inventory, const Clock& clock, Write write)
      : inventory_(inventory), clock_(clock), write_(std::move(write)) {}

  void Run(const std::string& /*key*/, const cloud::CloudAccount& /*account*/, CloudTask task) override {
    task(*this, *this)();
  }

 private:
  Status Save(const manifest::GpuMachine& machine) override;
  Status Forget(const manifest::GpuMachine& machine, const Strings& nodes) override;
  // Does nothing: only berth places pods here, and it takes a node's state from Inventory::Mark().
  Status SyncNodeMetadata(const manifest::GpuMachine& /*machine*/, const std::string& /*node*/,
                          bool /*cordoned*/) override {
    return {};
  }
  Result<std::string> FindBlockingPod(const std::string& /*node*/, bool /*lost*/) override { return ""; }

  cloud::CloudResult<cloud::CloudInstance> EnsureInstance(const manifest::GpuMachine& machine) override;
  cloud::CloudResult<cloud::Removal> Remove(const manifest::GpuMachine& machine) override;
  cloud::CloudResult<std::vector<cloud::CloudInstance>> ListInstances() override { return {}; }

  const scheduler::Inventory& inventory_;
  const Clock& clock_;
  Write write_;
};

}  // namespace berth::autoscaler
