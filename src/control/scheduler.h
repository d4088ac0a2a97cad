// Keeps an engine in step with objects. A live server and `plan` both feed it, so they decide alike.
#pragma once

#include <optional>

#include "control/node_registry.h"
#include "control/roster.h"
#include "engine/engine.h"
#include "manifest/catalog.h"

namespace berth {

class Scheduler {
 public:
  struct Options {
    // For objects from files: a plain Node is a node, and a pod with spec.nodeName is running. On a live server
    // only berth's own allocation makes a pod run, and spec.nodeName just restricts it to that node.
    bool from_files = false;
    bool gpus_need_a_queue = false;
    RunnableCheck why_not_runnable;
    Settings settings;
  };

  explicit Scheduler(Options options);

  // All that follows happens at this time.
  void SetTime(Time now) { engine_.SetTime(now_ = now); }
  void Recall(const PastPod& pod) { engine_.Recall(pod); }

  // Takes the object, or null once it is gone. With `from_files`, nodes and settings must come before running pods.
  // Returns the nodes that no longer exist.
  Strings Observe(const ObjectKey& key, const Value* object);

  Plan Decide(Engine::Waits waits = Engine::Waits::kLeaveOut);
  [[nodiscard]] Time next_wake() const { return engine_.next_wake(); }

  std::optional<Wait> Explain(const ObjectKey& pod);
  std::optional<Advice> Advise(const ObjectKey& pod);
  // The ClusterQueue that the pod is charged to or waits in, or "".
  std::string QueueOf(const ObjectKey& pod);

  // Up to date with all that was observed.
  const Engine& engine();
  [[nodiscard]] const Catalog& catalog() const { return catalog_; }
  [[nodiscard]] const NodeRegistry& nodes() const { return nodes_; }

 private:
  void ObservePod(const ObjectKey& key, const Value* pod);
  Strings ObserveNodes(const ObjectKey& key, const Value* object);
  void Adopt(const Value& pod, std::optional<Allocation> allocation);
  // Null unless the pod waits.
  const std::string* WaitingWorkloadOf(const ObjectKey& pod);
  void FlushPolicy();

  bool from_files_;
  bool gpus_need_a_queue_;
  Catalog catalog_;
  NodeRegistry nodes_;
  Roster roster_;
  Engine engine_;
  Time now_;
  bool policy_changed_ = true;
};

}  // namespace berth
