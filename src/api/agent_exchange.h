// What the controller and a node's agent tell each other in its GpuNode.
//
// A pod that reaches a kubelet while its device plugin is down fails for good. So the controller first lists the pod in
// spec.arrivals, and binds it only once the agent has made its cards ready and said so in status.agent.answers.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "document/value.h"
#include "model/workload.h"

namespace berth::inline api {

struct PodOnCards {
  std::string pod;  // "namespace/name"
  std::string uid;
  std::vector<HeldCard> cards;

  bool operator==(const PodOnCards&) const = default;
};

// The pods about to be bound, keyed by a request ID ("ticket") that is new each time the controller asks.
using Arrivals = std::map<std::string, PodOnCards>;
Value WriteArrivals(const Arrivals& arrivals);
Arrivals ReadArrivals(const Value& gpu_node);

struct OverusingPod {
  std::string pod;
  std::string uid;
  std::string message;
  bool evict = false;
};

struct AgentReport {
  std::string unready;                   // Why the node takes no GPU pod; empty if it does.
  std::int64_t generation = 0;           // Generation of the GpuNode spec that the agent last read.
  StringMap answers;                     // For each request ID: why the GPUs are not ready yet, or "" if they are.
  std::vector<PodOnCards> foreign_pods;  // Pods that hold cards which berth's scheduler did not choose.
  std::vector<OverusingPod> overuses;
  Strings preparing;  // IDs of the requests not yet answered, since the driver is still preparing their GPUs.
};
void WriteAgentReport(const AgentReport& report, Value& gpu_node);
// Returns nullopt if status.agent is missing, as in a standalone server's GpuNode.
std::optional<AgentReport> ReadAgentReport(const Value& gpu_node);

}  // namespace berth::inline api
