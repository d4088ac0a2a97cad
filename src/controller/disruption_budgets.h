// Keeps the engine from choosing victims that a PodDisruptionBudget protects.
#pragma once

#include "controller/pod_cache.h"

namespace berth::controller {

class DisruptionBudgets {
 public:
  // Both must outlive it.
  DisruptionBudgets(scheduler::Scheduler& scheduler, const PodCache& pod_cache)
      : scheduler_(scheduler), pod_cache_(pod_cache) {}

  // Takes a PodDisruptionBudget, or null once it is gone.
  void Observe(const ObjectKey& key, const Value* object);
  void NotePod(const std::string& id);
  // Starts or stops protecting a pod from being chosen as a victim, after its eviction has failed.
  void Shield(const std::string& id, bool shielded);
  // Tells the engine of what has changed, and says whether anything has.
  bool Flush();

 private:
  struct Entry {
    std::optional<Selector> selector;
    std::int64_t allowed = 0;
    std::int64_t desired_healthy = 0;
    std::set<std::string> healthy;
  };

  scheduler::Scheduler& scheduler_;
  const PodCache& pod_cache_;
  std::map<std::string, std::map<std::string, Entry>> budgets_;  // By namespace and name.
  std::set<std::string> shielded_;
  std::set<std::string> due_pods_;
  std::set<std::pair<std::string, std::string>> due_budgets_;
};

}  // namespace berth::controller
