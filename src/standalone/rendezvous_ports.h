// Gives each GPU job on this machine its own rendezvous port (MASTER_PORT). Otherwise every torchrun would listen on
// 29500. The pods of a gang share one port.
#pragma once

#include <map>
#include <set>
#include <string>

#include "store/store.h"

namespace berth::standalone {

// The field of a pod's status that holds its port.
inline constexpr const char* kRendezvousPortField = "rendezvousPort";

class RendezvousPorts {
 public:
  void Observe(const store::Change& change);
  // Returns the port for a pod that is being bound, or 0 if none is free.
  int Assign(const Value& pod);

 private:
  struct Use {
    int port = 0;
    int pods = 0;
  };

  void Hold(const Value& pod, int port);
  [[nodiscard]] int FindFree(const std::string& seed) const;

  std::map<ObjectKey, std::string> workloads_;  // The workload of each pod that has a port.
  std::map<std::string, Use> uses_;             // Each workload's port and number of pods.
  std::set<int> taken_;
};

}  // namespace berth::standalone
