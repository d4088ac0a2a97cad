// The work in berth's queues as Kueue will see it, and the Workloads that tell Kueue of it. Kueue stops any running job
// that has no admitted Workload, and would start a held one.
#pragma once

#include "api/loaded.h"
#include "api/object.h"

namespace berth::client {

struct QueuedWork {
  enum class State : std::uint8_t { kWaiting, kRunning, kHeld };

  Value object;  // A Job, a set or a parent; or a pod, if it has no owner or a Deployment.
  State state = State::kWaiting;
  std::string queue;          // The LocalQueue.
  Value workload;             // Null if it waits, or if berth cannot write one for its kind.
  bool runs_in_part = false;  // Kueue would take all its pods as admitted.
};

// Takes a snapshot of the whole cluster.
std::vector<QueuedWork> ListQueuedWork(const Loaded& cluster);

}  // namespace berth::client
