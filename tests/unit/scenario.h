// A vocabulary for engine tests, so that a job is one line.
#pragma once

#include <gmock/gmock.h>

#include <set>
#include <string>

#include "engine/engine.h"
#include "model/feature_discovery.h"
#include "model/gpu_config.h"
#include "model/gpu_model.h"

namespace berth::testing {

inline Node Server(const std::string& name, int cards, std::string_view model_name = "L40S") {
  const GpuModel& model = *FindGpuModel(model_name);
  Node node{.name = name,
            .labels = {{"model", std::string(model_name)}},
            .allocatable = {{kCpu, 64 * kMilli}},
            .gpu_topology = UsualGpuTopology(model, cards)};
  for (int i = 0; i < cards; ++i)
    node.cards.push_back({.uuid = name + "/" + std::to_string(i),
                          .memory = Mebibytes(model.memory_mib),
                          .geometry = UsualGeometry(model)});
  Advertise(node);
  return node;
}

inline Node Shared(Node node, const Sharing& sharing, Labels labels = {}) {
  node.labels.merge(labels);
  ConfigureOrKeep(node, {.plain = sharing}, nullptr);
  EXPECT_EQ(node.refusal, "");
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
  Job& Mig(const std::string& profile, int count = 1) {
    return Set(demand().resources[std::string(kMigPrefix) + SpellMigProfile(profile)], count * kMilli);
  }
  Job& Isolated(Isolation isolation) { return Set(demand().isolation, isolation); }
  Job& As(const std::string& user) { return Set(demand().user, UserKey(user)); }
  Job& Linked(Link link) { return Set(demand().link, link); }
  Job& Wishing(TopologyRequest topology_request) { return Set(demand().fabric, std::move(topology_request)); }
  Job& Rules(NodeRules rules) { return Set(demand().rules, std::move(rules)); }
  Job& With(PodConstraints constraints) {
    return Set(demand().constraints, SharedPodConstraints(std::move(constraints)));
  }
  Job& On(const std::string& model) { return Set(demand().rules.selector, SelectorOf({{"model", model}})); }
  Job& Queue(const std::string& name) { return Set(workload_.queue, name); }
  // As from a PriorityClass.
  Job& Priority(int priority) { return Set(workload_.priority, priority).Set(workload_.pod_priority, priority); }
  Job& Limit(Duration limit) { return Set(workload_.limit, limit); }
  Job& Like(const std::string& similarity_key) { return Set(workload_.similarity_key, similarity_key); }
  Job& Service() { return Set(workload_.is_service, true); }
  Job& Saves(Duration every) { return Set(workload_.checkpoint_every, every).Set(workload_.may_move, true); }
  Job& Resumes() { return Saves(Duration(0)); }
  Job& NeverPreempts() { return Set(workload_.may_preempt, false); }
  // A gang. The first pod has the job's name.
  Job& Pods(int count) {
    for (int i = 1; i < count; ++i) workload_.pod_sets[0].pods.push_back(workload_.id + "-" + std::to_string(i));
    return *this;
  }

  // Takes the other's pods into its gang.
  Job& And(const Job& other) {
    workload_.pod_sets.push_back(other.workload_.pod_sets[0]);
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
  Scenario(std::initializer_list<Node> nodes, const Settings& settings = {}) : engine(settings) {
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

  // A queue of cohort "all" with this many GPUs of any model, which takes back what it lent.
  ClusterQueue& Team(const std::string& name, int gpus) {
    ClusterQueue& queue = Queue(name, {{"any", gpus}});
    queue.membership.parent = "all";
    queue.preemption.reclaim = Victims::kAny;
    return queue;
  }

  void Pass(Duration duration) { engine.SetTime(now += duration); }

  void Submit(const Job& job) {
    Workload workload = job.workload();
    workload.arrival = ++arrivals_;
    workload.since = now;
    engine.Submit(std::move(workload));
  }

  engine::Plan Decide() {
    engine.SetPolicy(policy);
    return engine.Decide(engine::Engine::Waits::kList);
  }

  engine::Plan Run(std::initializer_list<Job> jobs) {
    for (const Job& job : jobs) Submit(job);
    return Decide();
  }

  // Jobs of one GPU, named PREFIX1 and so on, all of which start.
  void Fill(const std::string& prefix, int count, const std::string& queue = "", int priority = 0) {
    for (int i = 1; i <= count; ++i) Submit(Job(prefix + std::to_string(i)).Gpus(1).Queue(queue).Priority(priority));
    ASSERT_EQ(std::ssize(Decide().starts), count);
  }

  // The victims leave. Unlike Decide(), this does not set the policy anew, which would drop what is held.
  engine::Plan FinishEvictions(const engine::Plan& plan) {
    for (const engine::Eviction& eviction : plan.evictions) engine.Release(eviction.pod);
    return engine.Decide(engine::Engine::Waits::kList);
  }
  engine::Plan End(const std::string& pod) {
    engine.Release(pod, engine::Engine::Ending::kEndedOnItsOwn);
    return engine.Decide(engine::Engine::Waits::kList);
  }
  engine::Plan Add(const Job& job) {
    Submit(job);
    return engine.Decide(engine::Engine::Waits::kList);
  }

  engine::Advice Advise(const std::string& job, const Strings& queues = {}) {
    const auto advice = engine.PrepareAdvice(job, queues);
    return advice ? advice() : engine::Advice{};
  }

  engine::Engine engine;
  Policy policy;
  Time now;

 private:
  int arrivals_ = 0;
};

inline auto Waits(const std::string& reason, const std::string& says = "") {
  return ::testing::AllOf(::testing::StartsWith(reason + ": "), ::testing::HasSubstr(says));
}
inline auto Starts() { return ::testing::MatchesRegex("[a-z0-9]+:[0-9,]*"); }

// The pods, sorted: "a1 a2".
inline std::string Evicted(const engine::Plan& plan) {
  std::set<std::string> pods;
  for (const engine::Eviction& eviction : plan.evictions) pods.insert(eviction.pod);
  return Join({pods.begin(), pods.end()}, " ");
}

// What became of a pod: "a:0,1" for a node and its cards, or "Quota: message".
inline std::string Fate(const engine::Plan& plan, const std::string& pod) {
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
