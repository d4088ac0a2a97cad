// Gives each GPU job of this machine a port of its own for its processes to meet at. Otherwise every torchrun would
// listen on 29500. The pods of a gang share theirs.
#pragma once

#include <map>
#include <set>
#include <string>

#include "store/store.h"

namespace berth::standalone {

// In the status of a pod that has one.
inline constexpr const char* kRendezvousPortField = "rendezvousPort";

class RendezvousPorts {
 public:
  void Observe(const store::Change& change);
  // For a pod that is being bound. 0 if none is free.
  int Assign(const Value& pod);

 private:
  struct Use {
    int port = 0;
    int pods = 0;
  };

  void Hold(const Value& pod, int port);
  [[nodiscard]] int FindFree(const std::string& seed) const;

  std::map<ObjectKey, std::string> workloads_;  // Of the pods that have a port.
  std::map<std::string, Use> uses_;             // By workload.
  std::set<int> taken_;
};

}  // namespace berth::standalone
