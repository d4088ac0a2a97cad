// All control loops of one server, over one store.
//
// What the loops know is derived from the store and from nothing else. Settle() brings them to rest in a single
// transaction, and touches processes only after it is committed. So a crash at any point, or a failed commit, is
// mended in the same way: by reading the store again.
#pragma once

#include <memory>
#include <set>

#include "control/local/card_loop.h"
#include "control/local/checkpoints.h"
#include "control/local/host.h"
#include "control/local/launch_plan.h"
#include "control/local/local_monitor.h"
#include "control/local/local_pipelines.h"
#include "control/local/notebook_loop.h"
#include "control/local/owner_loop.h"
#include "control/local/pod_loop.h"
#include "control/local/pruner.h"
#include "control/local/suspects.h"
#include "control/machines/machine_loop.h"
#include "control/machines/simulated_errands.h"
#include "control/scheduler.h"
#include "control/scheduler_metrics.h"
#include "history/history.h"

namespace berth {

class LocalCluster {
 public:
  struct Options {
    Host host;
    Retention retention;
    bool gpus_need_a_queue = false;
    CardLoop::Options cards;  // Without a keeper, the nodes are the stored SimulatedNodes.
    Settings settings;
    History* history = nullptr;  // If there is one, it must outlive the cluster.
    Monitor::Options monitor;
  };

  // All three must outlive the cluster.
  LocalCluster(Store& store, Runner& runner, const Clock& clock, Options options);

  // Reacts to writes, to ended pods and to the time. If it fails, all writes since the last call are undone.
  Status Settle();
  // When to call Settle() again if nothing else happens.
  [[nodiscard]] Time next_wake() const;
  // The objects that changed since the last call, and the owners of the pods among them.
  std::set<ObjectKey> TakeTouched() { return std::exchange(touched_, {}); }

  // Records what is on the real cards now. The next Settle() acts on it.
  void InspectMachine();
  // The pod that has this run id (see RunIdOf()), as the engine calls it; or "".
  [[nodiscard]] std::string PodOfRun(const std::string& run_id) const;
  // What a pod, or the owner of one, is being warned of; or null.
  [[nodiscard]] const std::string* WarningOf(const ObjectKey& key) const;
  // Requires a pod with an allocation, which must outlive the result.
  [[nodiscard]] Result<PodOnNode> Locate(const Value& pod) const;

  [[nodiscard]] bool simulated() const { return options_.cards.keeper == nullptr; }
  [[nodiscard]] History* history() const { return options_.history; }
  [[nodiscard]] Monitor& monitor() { return monitor_.monitor(); }
  // In Prometheus' format.
  std::string Metrics();
  [[nodiscard]] const Host& host() const { return options_.host; }
  [[nodiscard]] Scheduler& scheduler() const { return loops_->scheduler; }
  [[nodiscard]] const OwnerLoop& owners() const { return loops_->owners; }
  [[nodiscard]] const PodLoop& pods() const { return loops_->pods; }
  [[nodiscard]] const CardLoop& cards() const { return loops_->cards; }
  [[nodiscard]] const CheckpointFolders& checkpoints() const { return loops_->checkpoints; }
  [[nodiscard]] const LocalPipelines& pipelines() const { return loops_->pipelines; }
  [[nodiscard]] const NotebookFolders& notebook_folders() const { return loops_->notebooks.folders(); }

 private:
  struct Loops {
    explicit Loops(LocalCluster& cluster);
    Scheduler scheduler;
    CardLoop cards;
    OwnerLoop owners;
    NotebookLoop notebooks;
    LocalPipelines pipelines;
    PodLoop pods;
    Suspects suspects;
    Pruner pruner;
    CheckpointFolders checkpoints;
    SimulatedErrands errands;
    MachineLoop machines;
  };

  void Write(const ObjectKey& key, const Value* object);
  void Load();
  bool DispatchChanges();
  Strings Dispatch(const Change& change);
  void DismissPodsOn(const Strings& nodes);
  void Schedule();
  void RecordEnds();

  Store& store_;
  Runner& runner_;
  const Clock& clock_;
  Options options_;
  std::unique_ptr<Loops> loops_;
  LocalMonitor monitor_{store_, runner_, [this]() -> Scheduler& { return scheduler(); }, options_.cards.keeper,
                        options_.monitor};
  std::vector<Change> uncommitted_;  // For the monitor.
  SchedulerMetrics metrics_;
  std::set<ObjectKey> touched_;
  std::map<ObjectKey, ObjectKey> owner_of_leaver_;
  std::map<ObjectKey, std::string> warnings_;  // Those that watchers know of.
  Time wake_;                                  // For a reason of this class's own.
  Time retry_at_{};                            // After a failed commit.
};

}  // namespace berth
