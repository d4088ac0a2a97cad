// A vocabulary for engine tests, so that a job is one line.
#pragma once

#include <gmock/gmock.h>

#include <string>

#include "engine/engine.h"
#include "model/gpu_model.h"

namespace berth::testing {

inline Node Server(const std::string& name, int cards, std::string_view model_name = "L40S") {
  const GpuModel& model = *FindGpuModel(model_name);
  Node node{.name = name,
            .labels = {{"model", std::string(model_name)}},
            .allocatable = {{kCpu, 64 * kMilli}},
            .wiring = UsualWiring(model, cards)};
  for (int i = 0; i < cards; ++i)
    node.cards.push_back({.uuid = name + "/" + std::to_string(i), .memory = Mebibytes(model.memory_mib)});
  Advertise(node);
  return node;
}

class Job {
 public:
  explicit Job(const std::string& name)
      : workload_{.id = name, .title = name, .ns = "default", .pod_sets = {{{}, {name}}}} {}

  Job& Gpus(int count) { return Set(demand().cards, count); }
  Job& Cpus(int count) { return Set(demand().resources[kCpu], count * kMilli); }
  Job& GpuMib(int mib) { return Gpus(std::max<int>(demand().cards, 1)).Set(demand().share.memory, Mebibytes(mib)); }
  Job& GpuMilli(int milli) {
    return Gpus(std::max<int>(demand().cards, 1)).Set(demand().share.fraction, MilliGpu{milli});
  }
  Job& Linked(Link link) { return Set(demand().link, link); }
  Job& Rules(NodeRules rules) { return Set(demand().rules, std::move(rules)); }
  Job& On(const std::string& model) { return Set(demand().rules.selector, SelectorOf({{"model", model}})); }
  Job& Queue(const std::string& name) { return Set(workload_.queue, name); }
  Job& Priority(int priority) { return Set(workload_.priority, priority); }
  // A gang. The first pod has the job's name.
  Job& Pods(int count) {
    for (int i = 1; i < count; ++i) workload_.pod_sets[0].pods.push_back(workload_.id + "-" + std::to_string(i));
    return *this;
  }

  [[nodiscard]] const Workload& workload() const { return workload_; }

 private:
  Demand& demand() { return workload_.pod_sets[0].demand; }
  template <class T, class U>
  Job& Set(T& field, U value) {
    field = std::move(value);
    return *this;
  }

  Workload workload_;
};

class Scenario {
 public:
  Scenario(std::initializer_list<Node> nodes) {
    for (const Node& node : nodes) engine.SetNode(node);
  }

  // Each flavor is named after the model that it selects, except "any".
  ClusterQueue& Queue(const std::string& name, std::initializer_list<std::pair<std::string, int>> gpus_by_flavor) {
    ResourceGroup group{{kGpu}};
    for (const auto& [flavor, gpus] : gpus_by_flavor) {
      group.flavors.push_back({flavor, {{kGpu, gpus * kMilli}}});
      policy.flavors.try_emplace(flavor, Flavor{flavor == "any" ? Labels{} : Labels{{"model", flavor}}});
    }
    policy.local_queues["default"][name] = {name};
    return policy.cluster_queues[name] = {name, {group}, Selector{}};
  }

  void Submit(const Job& job) {
    Workload workload = job.workload();
    workload.arrival = ++arrivals_;
    engine.Submit(std::move(workload));
  }

  Plan Decide() {
    engine.SetPolicy(policy);
    return engine.Decide(Engine::Waits::kList);
  }

  Plan Run(std::initializer_list<Job> jobs) {
    for (const Job& job : jobs) Submit(job);
    return Decide();
  }

  Engine engine;
  Policy policy;

 private:
  int arrivals_ = 0;
};

// What became of a pod: "a:0,1" for a node and its cards, or "Quota: message".
inline std::string Fate(const Plan& plan, const std::string& pod) {
  for (const auto& [name, allocation] : plan.starts) {
    if (name != pod) continue;
    Strings cards;
    for (const int index : allocation.CardIndexes()) cards.push_back(std::to_string(index));
    return allocation.node + ":" + Join(cards, ",");
  }
  const auto wait = plan.waits.find(pod);
  return wait == plan.waits.end() ? "not in the plan"
                                  : std::string(ReasonName(wait->second.reason)) + ": " + wait->second.message;
}

}  // namespace berth::testing
