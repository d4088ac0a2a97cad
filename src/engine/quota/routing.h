// Finds the ClusterQueue whose quota a workload uses.
#pragma once

#include <optional>
#include <string>

#include "model/queue.h"
#include "model/workload.h"

namespace berth::engine {

struct Route {
  const ClusterQueue* queue = nullptr;  // Null for a workload that no quota limits, or whose queue is missing.
  std::optional<Wait> blocked;          // Why the workload cannot be queued: Invalid, Held or Budget.
  // A guest has no queue. It takes only what nobody else wants, and makes way for any other work.
  bool is_guest = false;
  std::string spent_budget;  // Set if that is why it is a guest.
};

// `local_queue` is empty where the workload names none. The route points into `policy`.
Route FindRoute(const Policy& policy, const std::string& ns, const std::string& local_queue);

// What a workload's PriorityClass counts for in a preemption. Every guest ranks below all other work.
inline std::int64_t RankByClass(std::int64_t pod_priority, bool is_guest) {
  constexpr std::int64_t kBelowAnyClass = std::int64_t{1} << 40;
  return is_guest ? pod_priority - kBelowAnyClass : pod_priority;
}

// Whose use a workload is, if it runs in this ClusterQueue, which is empty for none.
inline Consumer ConsumerOf(const Workload& workload, const std::string& cluster_queue) {
  return {workload.ns, cluster_queue.empty() ? "" : LocalQueueName(workload.queue), cluster_queue, workload.user};
}

}  // namespace berth::engine
