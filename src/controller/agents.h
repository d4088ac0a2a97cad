// What the nodes' agents last said, and which of them have stopped answering. See api/agent_exchange.h.
#pragma once

#include <map>
#include <set>
#include <string>

#include "api/agent_exchange.h"
#include "scheduler/scheduler.h"

namespace berth::controller {

// How long an agent may take to acknowledge a change to its GpuNode's spec before it counts as unresponsive.
inline constexpr Seconds kAgentPatience(10);

class Agents {
 public:
  // The scheduler must outlive it.
  explicit Agents(scheduler::Scheduler& scheduler) : scheduler_(scheduler) {}

  // Takes a GpuNode, or null once it is gone, and passes it to the scheduler.
  void Observe(const ObjectKey& key, const Value* object);
  void Step();

  // Null unless the node has an agent.
  [[nodiscard]] const AgentReport* ReportOf(const std::string& node) const;
  // The nodes whose GpuNode lists a pod about to be bound, and those that report a pod over its GPU memory share.
  [[nodiscard]] const std::set<std::string>& expecting() const { return expecting_; }
  [[nodiscard]] const std::set<std::string>& overused() const { return overused_; }

 private:
  scheduler::Scheduler& scheduler_;
  std::map<std::string, AgentReport> reports_;
  std::map<std::string, Duration> behind_since_;
  std::set<std::string> expecting_;
  std::set<std::string> overused_;
};

}  // namespace berth::controller
