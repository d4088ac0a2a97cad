// Tells agents of the pods that are about to be bound to their nodes. See api/agent_exchange.h.
#pragma once

#include <map>
#include <set>
#include <string>

#include "controller/agents.h"
#include "controller/pod_cache.h"
#include "kube/api.h"

namespace berth::controller {

class DevicePreBinder {
 public:
  // All must outlive it, and no callback of `api` may come after it has gone.
  DevicePreBinder(kube::Api& api, const Agents& agents, scheduler::Scheduler& scheduler, const PodCache& pod_cache)
      : api_(api), agents_(agents), scheduler_(scheduler), pod_cache_(pod_cache) {}

  // Asks the node's agent to prepare the pod's cards. The timeout grows with `refusals`, the times that the pod was
  // sent back, since a slow card would otherwise never be ready.
  void Announce(const std::string& id, const std::string& uid, const Allocation& allocation, int refusals);
  // Whether the pod may be bound. Fails once its agent has kept refusing it, or has not answered in time.
  Result<bool> IsPrepared(const std::string& id);
  // Writes each node's list of incoming pods to its GpuNode, if the list has changed.
  void Step();

 private:
  struct Entry {
    std::string node;
    std::string ticket;
    PodOnCards pod;
    Duration deadline{};
    Duration since = Uptime();
    std::optional<Duration> refused_since;
    std::optional<Duration> bound_since;
  };

  bool IsStillDue(const std::string& id, Entry& entry) const;

  kube::Api& api_;
  const Agents& agents_;
  scheduler::Scheduler& scheduler_;
  const PodCache& pod_cache_;
  std::map<std::string, Entry> entries_;     // By pod.
  std::map<std::string, Arrivals> written_;  // By node: the list that this leader last wrote.
  std::set<std::string> writing_;
  std::string term_ = std::to_string(SystemClock().Now().time_since_epoch().count());
  std::int64_t tickets_ = 0;
};

}  // namespace berth::controller
