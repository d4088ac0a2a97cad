// GpuMachines and Nodes in a cluster.
#pragma once

#include "autoscaler/work_queue.h"

namespace berth::autoscaler {

class KubeMachineStore final : public MachineStore {
 public:
  // It must outlive the depot.
  explicit KubeMachineStore(cloud::Outside& outside) : outside_(outside) {}

  Status Save(const manifest::GpuMachine& machine) override;
  Status Forget(const manifest::GpuMachine& machine, const Strings& nodes) override;
  Status SyncNodeMetadata(const manifest::GpuMachine& machine, const std::string& node, bool cordoned) override;
  Result<std::string> FindBlockingPod(const std::string& node, bool lost) override;

 private:
  // What is not there needs no change.
  Status Change(kube::ApiCall call);

  cloud::Outside& outside_;
};

}  // namespace berth::autoscaler
