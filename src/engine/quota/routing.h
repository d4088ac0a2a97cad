// Finds the ClusterQueue whose quota a workload uses.
#pragma once

#include <optional>
#include <string>

#include "model/queue.h"
#include "model/workload.h"

namespace berth::engine {

struct Route {
  const ClusterQueue* queue = nullptr;  // Null for a workload that no quota limits, or whose queue is missing.
  std::optional<Wait> blocked;          // Why the workload cannot be queued: Invalid or Held.
};

// `local_queue` is empty where the workload names none. The route points into `policy`.
Route FindRoute(const Policy& policy, const std::string& ns, const std::string& local_queue);

}  // namespace berth::engine
