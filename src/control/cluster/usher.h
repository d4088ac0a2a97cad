// Tells agents of the pods that are about to be bound to their nodes. See manifest/agent_exchange.h.
#pragma once

#include <map>
#include <set>
#include <string>

#include "control/cluster/agents.h"
#include "control/cluster/pod_feed.h"
#include "kube/api.h"

namespace berth {

class Usher {
 public:
  // All must outlive it, and no callback of `api` may come after it has gone.
  Usher(Api& api, const Agents& agents, Scheduler& scheduler, const PodFeed& feed)
      : api_(api), agents_(agents), scheduler_(scheduler), feed_(feed) {}

  // It waits longer for a pod that was sent back before, since a slow card would otherwise never be ready.
  void Announce(const std::string& id, const std::string& uid, const Allocation& allocation, int refusals);
  // Whether the pod may be bound. Fails once its agent has kept refusing it, or has not answered in time.
  Result<bool> IsWelcome(const std::string& id);
  // Writes the lists that have changed.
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

  Api& api_;
  const Agents& agents_;
  Scheduler& scheduler_;
  const PodFeed& feed_;
  std::map<std::string, Entry> entries_;     // By pod.
  std::map<std::string, Arrivals> written_;  // By node, in this term.
  std::set<std::string> writing_;
  std::string term_ = std::to_string(SystemClock().Now().time_since_epoch().count());
  std::int64_t tickets_ = 0;
};

}  // namespace berth
