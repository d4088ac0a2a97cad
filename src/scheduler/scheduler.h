// Keeps an engine in step with objects. A live server and `plan` both feed it, so they decide alike.
#pragma once

#include <optional>

#include "engine/engine.h"
#include "manifest/catalog.h"
#include "scheduler/daemon_overhead.h"
#include "scheduler/inventory.h"
#include "scheduler/node_registry.h"
#include "scheduler/unfinished_sweeps.h"
#include "scheduler/workload_builder.h"
#include "workloads/sets.h"

namespace berth::scheduler {

class Scheduler {
 public:
  enum class Origin : std::uint8_t {
    kServer,      // Only berth's own allocation makes a pod run; spec.nodeName just restricts it to that node.
    kFiles,       // A plain Node is a node, and a pod with spec.nodeName is running.
    kSnapshot,    // As kFiles, and an object that is not in the snapshot does not exist.
    kKubernetes,  // As kSnapshot, but live: allocations are trusted.
  };

  struct Options {
    Origin origin = Origin::kServer;
    bool gpus_need_a_queue = false;
    bool ignores_queues = false;  // See Catalog.
    RunnableCheck why_not_runnable;
    manifest::Catalog::FindSubmitter find_submitter;
    Settings settings;
    std::optional<Source> values;                          // The GPU Operator's Helm values.
    bool sets_stop_whole = origin == Origin::kKubernetes;  // Whether owners are suspended; see EvictionGroupOf().
    std::string why_no_groups;                             // Why nodes may not be provisioned; empty if they may.
  };

  explicit Scheduler(Options options);

  // Sets the current time for all later calls.
  void SetTime(Time now);
  void RestoreUse(const UseRecord& record) { engine_.RestoreUse(record); }
  void Recall(const PastPod& pod) { engine_.Recall(pod); }

  // Takes the object, or null once it is gone. Except on a server, nodes and settings must come before running pods.
  // Returns the nodes that no longer exist.
  Strings Observe(const ObjectKey& key, const Value* object);
  void SetValues(const Source& values);
  // Sets whether the node's agent has stopped answering.
  void SetSilent(const std::string& node, bool silent) { Refresh(nodes_.SetSilent(node, silent)); }
  // As Observe(), for a pod that is parsed already.
  void ObservePod(workloads::PodInfo pod);
  // As ObservePod(), for a pending pod that must not start.
  void Hold(workloads::PodInfo pod, Wait wait);

  engine::Plan Decide(engine::Engine::Waits waits = engine::Engine::Waits::kLeaveOut);
  [[nodiscard]] Time next_wake() const;

  std::optional<Wait> Explain(const ObjectKey& pod);
  // See Engine::PrepareAdvice(). `submitter` is as PodSpec::submitter. No queue of another's is suggested.
  std::function<engine::Advice()> PrepareAdvice(const ObjectKey& pod, const std::string& submitter = "");
  // See Engine::PreparePreview(). Of a Job that is no gang, it is about the first pod.
  std::function<engine::Preview()> PreparePreview(const Value& job, const std::string& submitter = "");
  std::function<engine::Forecast()> PrepareForecast();
  // The ClusterQueue that the pod is charged to or waits in, or "".
  std::string QueueOf(const ObjectKey& pod);

  // The engine, brought up to date with all observed objects.
  const engine::Engine& engine();
  // For engine state that does not come from objects. Only this class may set pods, nodes and the policy.
  engine::Engine& mutable_engine();
  // The id of the pod's workload; null unless the pod is pending.
  const std::string* WaitingWorkloadOf(const ObjectKey& pod);
  // Why a pod or a gang that does not exist yet could never start. See Engine::WhyHopeless().
  std::optional<Wait> WhyHopeless(const std::vector<workloads::GangRole>& roles);
  // See Engine::NoticesFor().
  Strings NoticesFor(const Value& pod);
  engine::Availability FindVacancy(const Value& pod);

  [[nodiscard]] bool is_one_server() const { return origin_ == Origin::kServer; }
  [[nodiscard]] const manifest::Storage& storage() const { return storage_; }
  [[nodiscard]] const engine::Fleet& fleet() const { return engine_.fleet(); }
  // See Storage::Assume().
  void AssumeVolume(const std::string& ns, const manifest::VolumeChoice& choice, const std::string& node);
  void ForgetRefusedVolumes();

  [[nodiscard]] const manifest::Catalog& catalog() const { return catalog_; }
  [[nodiscard]] const manifest::DeviceCatalog& devices() const { return devices_; }
  [[nodiscard]] const PodClaims& claims() const { return claims_; }
  // See PodClaims::TakeDisplaced().
  std::set<std::string> TakeDisplacedPods() { return claims_.TakeDisplaced(); }
  [[nodiscard]] const NodeRegistry& nodes() const { return nodes_; }

  // When MachineLoop runs, it sets the inventory's machines, and passes the affected nodes to RefreshNodes().
  Inventory& inventory() { return inventory_; }
  [[nodiscard]] const Inventory& inventory() const { return inventory_; }
  void RefreshNodes(const Strings& nodes) { Refresh(nodes); }
  // See Engine::MayEmpty() and Engine::ProposeEmptying().
  [[nodiscard]] bool MayEmpty(const std::string& node) const { return engine_.MayEmpty(node, drainable_pods_); }
  void ProposeEmptying(const std::string& node) { engine_.ProposeEmptying(node, drainable_pods_); }
  // A pod that prevents the node's scale-down, or "".
  [[nodiscard]] std::string FindBlockingPod(const std::string& node) const {
    return engine_.FindBlockingPod(node, drainable_pods_);
  }

 private:
  void ForgetPod(const std::string& id);
  Strings Refresh(const Strings& nodes);
  void ObserveDevices(const ObjectKey& key, const Value* object);
  // The workload of a pod that does not exist yet.
  Workload WorkloadOfNewPod(const workloads::PodInfo& pod);
  // As WorkloadOfNewPod(), with the pod's affinity, volumes and topology. A claim that is missing blocks it.
  Workload WorkloadOfFuturePod(const workloads::PodInfo& pod);
  engine::LaterPodsByJob ListLaterPods();
  void Adopt(workloads::PodInfo info, std::optional<Allocation> allocation);
  void FlushPolicy();
  void FlushSupply();

  Origin origin_;
  bool gpus_need_a_queue_;
  bool sets_stop_whole_;
  bool hides_other_namespaces_;
  manifest::Catalog catalog_;
  manifest::Storage storage_;
  manifest::DeviceCatalog devices_;
  PodClaims claims_;
  NodeRegistry nodes_;
  WorkloadBuilder builder_;
  engine::Engine engine_;
  Inventory inventory_;
  DaemonOverhead daemons_;
  UnfinishedSweeps sweeps_;
  Supply supply_;                                // The supply last passed to the engine.
  std::set<std::string> drainable_pods_;         // Running pods that do not prevent scale-down.
  std::map<std::string, std::string> unchosen_;  // The uids of the running GPU pods whose cards berth did not choose.
  std::set<std::pair<Time, std::string>> maintenance_changes_;  // When a node's window begins or ends.
  Time now_;
  bool policy_changed_ = true;
  bool is_decision_due_ = false;
};

}  // namespace berth::scheduler
