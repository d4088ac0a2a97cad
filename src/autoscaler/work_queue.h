// How the loop of machines reaches its store, its nodes and the clouds without waiting for them.
#pragma once

#include <functional>

#include "cloud/provider.h"

namespace berth::autoscaler {

// Where records and nodes are. Calls block, and can be repeated.
class MachineStore {
 public:
  virtual ~MachineStore() = default;

  virtual Status Save(const manifest::GpuMachine& machine) = 0;
  // Removes the nodes, and then the record.
  virtual Status Forget(const manifest::GpuMachine& machine, const Strings& nodes) = 0;
  // Gives the node its group's labels and taints. It lifts only a cordon of its own.
  virtual Status SyncNodeMetadata(const manifest::GpuMachine& machine, const std::string& node, bool cordoned) = 0;
  // A pod that keeps the node, or "", from the store itself and no cache. On a lost node, none that is ending does.
  virtual Result<std::string> FindBlockingPod(const std::string& node, bool lost) = 0;
};

// It may run on another thread, so it uses only what it has copied. What it returns runs on the loop's.
using CloudTask = std::function<std::function<void()>(MachineStore&, cloud::Provider&)>;

class CloudWorkQueue {
 public:
  virtual ~CloudWorkQueue() = default;

  // A worker has one account, and is given its next task only after the last has ended.
  virtual void Run(const std::string& key, const cloud::CloudAccount& account, CloudTask task) = 0;
  // Requires that it has none.
  virtual void Close(const std::string& /*key*/) {}
};

}  // namespace berth::autoscaler
