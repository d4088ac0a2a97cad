// The nodes, queues and settings that a trace is run on.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "engine/engine.h"
#include "simulation/trace.h"

namespace berth::simulation {

struct Scenario {
  std::vector<std::shared_ptr<const Node>> nodes;
  Policy policy;
  Settings settings;
  std::vector<Value> groups;  // NodeGroups.

  [[nodiscard]] Total milli_gpus() const;
  void SetUp(engine::Engine& engine) const;
};

// Each layer of manifests adds to those before it, and replaces their objects of the same name. Workloads in them are
// left out, with a warning.
Scenario MakeScenario(const std::vector<Node>& listed, const std::vector<const Loaded*>& layers, Findings& findings);

// Turns the jobs of a trace into workloads for one site. A workload's id is the job's place in the trace, and the
// names of its pods begin with that.
class TraceAdapter {
 public:
  // Both must outlive it.
  TraceAdapter(const Scenario& scenario, const Trace& trace);

  [[nodiscard]] Workload WorkloadOf(size_t job) const;
  static size_t JobOf(const std::string& pod_or_workload);

  // The teams that no LocalQueue is named after, at a site that has some, for a trace that names no queues.
  [[nodiscard]] Strings TeamsWithoutQueue() const;

 private:
  const Scenario& scenario_;
  const Trace& trace_;
  std::int64_t most_cards_ = 0;               // On one node.
  std::map<std::string, std::string> homes_;  // The namespace of the LocalQueue of each name.
};

// Shares count as their part of a card.
std::int64_t MilliGpusOf(const Demand& demand, const Allocation& allocation, const engine::Fleet& fleet);

}  // namespace berth::simulation
