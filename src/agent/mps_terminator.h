// Ends the GPU work of a pod's MPS clients before the kubelet's signals end their processes; see
// devices/nvidia/mps_clients.h. A client that handles SIGTERM keeps the card until just before SIGKILL, so that it can
// save its work. The webhook gives such pods a pause before SIGTERM, in which this happens.
#pragma once

#include "agent/device_ledger.h"

namespace berth::agent {

class MpsTerminator {
 public:
  // Call it when a pod changes, and each second.
  void Step(const DeviceLedger& ledger, const devices::DeviceManager& device_manager);

 private:
  std::set<std::pair<std::string, bool>> done_;  // Handled pods: uid, and whether SIGKILL was imminent.
};

}  // namespace berth::agent
