// What the engine has decided.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "model/supply.h"
#include "model/workload.h"

namespace berth::engine {

// The pod keeps what it holds until it is released. Whoever runs it is to stop it, and to submit its workload anew
// once all of that has gone.
struct Eviction {
  std::string pod;
  std::string workload;
  std::string beneficiary;  // The workload that it makes room for; empty after a fault or for a drain.
  std::string reason;       // In Kueue's words where it has them: "InCohortReclamation".
  std::string message;
  std::string failed_gpu;  // After a fault under its workload: see NameFailure().
};

struct Plan {
  std::vector<std::pair<std::string, Allocation>> starts;  // By pod.
  std::vector<Eviction> evictions;
  // Pods for which a node is now held until their victims have left, with that node.
  std::vector<std::pair<std::string, std::string>> nominations;
  std::vector<Purchase> purchases;    // The engine counts them as coming, until it is given a new supply.
  std::map<std::string, Wait> waits;  // By pod.
};

}  // namespace berth::engine
