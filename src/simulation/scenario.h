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
  std::vector<Value> groups;  // NodeGroup manifests.

  [[nodiscard]] Total milli_gpus() const;
  void SetUp(engine::Engine& engine) const;
};

// Each layer of manifests adds to those before it, and replaces their objects of the same name. Workloads in them are
// left out, with a warning.
Scenario MakeScenario(const std::vector<Node>& listed, const std::vector<const Loaded*>& layers, Findings& findings);

// Turns the jobs of a trace into workloads for one scenario. A workload's id is the job's index in the trace, and the
// names of its pods begin with that index.
class TraceAdapter {
 public:
  // The scenario and the trace must outlive the adapter.
  TraceAdapter(const Scenario& scenario, const Trace& trace);

  [[nodiscard]] Workload WorkloadOf(size_t job) const;
  static size_t JobOf(const std::string& pod_or_workload);

  // The teams with neither a LocalQueue of their name nor a default one. Empty if the trace names its queues or the
  // scenario has no LocalQueues.
  [[nodiscard]] Strings TeamsWithoutQueue() const;

 private:
  const Scenario& scenario_;
  const Trace& trace_;
  std::int64_t most_cards_ = 0;               // The most GPUs on any one node.
  std::map<std::string, std::string> homes_;  // Maps a LocalQueue's name to its namespace.
};

// An allocation's GPUs, in thousandths. A share of a GPU counts as its fraction of that GPU.
std::int64_t MilliGpusOf(const Demand& demand, const Allocation& allocation, const engine::Fleet& fleet);

}  // namespace berth::simulation
