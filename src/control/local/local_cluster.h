// All control loops of one server, over one store.
//
// What the loops know is derived from the store and from nothing else. Settle() brings them to rest in a single
// transaction, and touches processes only after it is committed. So a crash at any point, or a failed commit, is
// mended in the same way: by reading the store again.
#pragma once

#include <memory>
#include <set>

#include "control/local/host.h"
#include "control/local/launch_plan.h"
#include "control/local/owner_loop.h"
#include "control/local/pod_loop.h"
#include "control/local/pruner.h"
#include "control/scheduler.h"
#include "history/history.h"

namespace berth {

class LocalCluster {
 public:
  struct Options {
    Host host;
    Retention retention;
    bool gpus_need_a_queue = false;
    // This machine as it is now. Without it, the nodes are the stored SimulatedNodes.
    std::function<Node()> inspect_machine;
    Settings settings;
    History* history = nullptr;  // If there is one, it must outlive the cluster.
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
  // Whether the pod with this run id holds that card.
  [[nodiscard]] bool Holds(const std::string& run_id, const std::string& card_uuid) const;
  // Requires a pod with an allocation, which must outlive the result.
  [[nodiscard]] Result<PodOnNode> Locate(const Value& pod) const;

  [[nodiscard]] bool simulated() const { return !options_.inspect_machine; }
  [[nodiscard]] History* history() const { return options_.history; }
  [[nodiscard]] const Host& host() const { return options_.host; }
  [[nodiscard]] Scheduler& scheduler() const { return loops_->scheduler; }
  [[nodiscard]] const OwnerLoop& owners() const { return loops_->owners; }
  [[nodiscard]] const PodLoop& pods() const { return loops_->pods; }

 private:
  struct Loops {
    explicit Loops(LocalCluster& cluster);
    Scheduler scheduler;
    OwnerLoop owners;
    PodLoop pods;
    Pruner pruner;
  };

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
  std::set<ObjectKey> touched_;
  std::map<ObjectKey, ObjectKey> owner_of_leaver_;
  Value machine_;    // As last stored; null if it must be stored anew.
  Time wake_;        // For a reason of this class's own.
  Time retry_at_{};  // After a failed commit.
};

}  // namespace berth
