// Ends the GPU work of a pod's MPS clients before the kubelet's signals end their processes; see
// node/cards/mps_clients.h. A client that handles SIGTERM keeps the card until just before SIGKILL, so that it can save
// its work. The webhook gives such pods a pause before SIGTERM, in which this happens.
#pragma once

#include "control/agent/residents.h"

namespace berth {

class MpsEndings {
 public:
  // Call it when a pod changes, and each second.
  void Step(const Residents& residents, const Keeper& keeper);

 private:
  std::set<std::pair<std::string, bool>> done_;  // A pod's uid, and whether that was before SIGKILL.
};

}  // namespace berth
