// The MachineStore that reads and writes GpuMachines and Nodes through the Kubernetes API.
#pragma once

#include "autoscaler/work_queue.h"

namespace berth::autoscaler {

class KubeMachineStore final : public MachineStore {
 public:
  // `io` must outlive this store.
  explicit KubeMachineStore(cloud::CloudIo& io) : io_(io) {}

  Status Save(const manifest::GpuMachine& machine) override;
  Status Forget(const manifest::GpuMachine& machine, const Strings& nodes) override;
  Status SyncNodeMetadata(const manifest::GpuMachine& machine, const std::string& node, bool cordoned) override;
  Result<std::string> FindBlockingPod(const std::string& node, bool lost) override;

 private:
  // Makes the API call. An object that is not found counts as success.
  Status Change(kube::ApiCall call);

  cloud::CloudIo& io_;
};

}  // namespace berth::autoscaler
