// Manages each cloud machine from the engine's decision to buy it until it is deleted.
//
// A machine is Booting, Ready, Cordoned and then Removing; Cordoned can go back to Ready, and so can a cancelled
// order whose node turns out to run a pod. Its record (a GpuMachine) is saved before each cloud call that depends on
// it, and deleted only when the cloud confirms that nothing is left, or has long shown nothing. A machine is removed
// only when no pod blocks its node's scale-down, or the cloud has already terminated it. A machine with the cluster's
// tag and no record is adopted.
#pragma once

#include "autoscaler/work_queue.h"
#include "autoscaler/zone_backoff.h"
#include "scheduler/scheduler.h"

namespace berth::autoscaler {

class MachineLoop {
 public:
  struct Options {
    Duration poll = Seconds(5);  // Poll interval of a changing machine. All other delays scale with it.
    bool simulated = false;      // No other scheduler places pods, and every machine has a record.
    std::function<void(bool is_trouble, const std::string&)> log = [](bool, const std::string&) {};
    // Called when the record of a machine that had a cloud id is deleted.
    std::function<void(const manifest::GpuMachine&)> on_gone = [](const manifest::GpuMachine&) {};
  };

  // `scheduler` and `work_queue` must outlive the loop, and no task may complete after the loop is destroyed.
  MachineLoop(scheduler::Scheduler& scheduler, CloudWorkQueue& work_queue, Options options)
      : scheduler_(scheduler),
        inventory_(scheduler.inventory()),
        work_queue_(work_queue),
        options_(std::move(options)) {}

  // Takes a GpuMachine, or null once it is gone. For a known machine, only a deletion or a preemption notice is read.
  void Observe(const std::string& name, const Value* record);
  // Takes each plan of the engine.
  void Order(const engine::Plan& plan, Time now);
  // Requires that the scheduler has observed all nodes and pods, and this loop all GpuMachines.
  void Step(Time now);
  [[nodiscard]] Time next_wake() const { return wake_; }
  // Whether machines or backoffs have changed since the last call, so that the engine should decide again.
  bool TakeChanged() { return std::exchange(changed_, false); }

 private:
  // In-memory state of a machine, beyond its GpuMachine. A new leader starts without it.
  struct MachineState {
    std::string worker;
    std::shared_ptr<const manifest::NodeGroup> compared;  // The group version last checked for new credentials.
    bool unsaved = false;
    bool unordered = false;                          // The cloud certainly has no resources for it.
    bool running = false;                            // The cloud reports it as running.
    bool billed = false;                             // The cloud has made a real machine for it.
    bool removed = false;                            // The machine is known to be gone.
    bool deleting = false;                           // Its GpuMachine is being deleted.
    bool fresh = false;                              // No pod has used its GPUs yet.
    std::optional<std::pair<Strings, bool>> synced;  // The nodes and cordon state last written.
    std::optional<Time> idle_since;
    std::optional<Time> abandoned_since;  // See Plan::abandoned.
    std::optional<Time> removing_since;
    std::optional<Time> sparse_since;   // Since when it has had only a few pods, which could all be moved.
    std::optional<Time> missing_since;  // Since when its node is missing or, during removal, the machine itself.
    Time not_before;
    int failures = 0;
  };
  // The state of a machine's nodes, as the engine sees them.
  struct NodeSummary {
    Strings nodes;
    std::string blocking_pod;  // A pod that the nodes must stay for.
    bool ready = false;
    bool lost = false;
    bool departing = false;
    bool noticed = false;
    bool kept = false;
    bool has_work = false;  // Some of the nodes' GPUs are in use.
  };

  struct Worker {
    cloud::CloudAccount account;
    bool busy = false;
    bool in_use = false;
    bool listing_due = false;  // Instances must be listed again: a removal may have left a machine under another name.
    Time not_before;
    Time survey_at;
    int failures = 0;
  };

  // In machine_loop.cc: deciding each machine's next phase.
  void Add(manifest::GpuMachine machine, MachineState tracked);
  void Edit(const std::string& name, const std::function<void(manifest::GpuMachine&)>& edit);
  [[nodiscard]] NodeSummary SummarizeNodes(const manifest::GpuMachine& machine) const;
  bool HasCome(Time time);
  void FollowCredentials(const std::string& name);
  void Review(const std::string& name, const NodeSummary& summary);
  void ReviewBooting(manifest::GpuMachine& machine, const NodeSummary& summary);
  void ReviewReady(manifest::GpuMachine& machine, const NodeSummary& summary);
  void ReviewSparse(const manifest::GpuMachine& machine, const NodeSummary& summary, bool is_held);
  void BackOff(const manifest::GpuMachine& machine, const std::string& what, const std::string& why,
               std::int64_t spares = 0);
  // How many machines of the same batch the cloud has created.
  [[nodiscard]] std::int64_t CountSold(const manifest::GpuMachine& machine) const;
  void GiveUp(const std::string& name, const cloud::CloudFault& fault);
  Worker& WorkerOf(const std::shared_ptr<const manifest::NodeGroup>& group, std::string& key);
  [[nodiscard]] bool IsWorkerBusy(const MachineState& tracked) const;

  // In autoscaler/machine_tasks.cc: the cloud and API calls that carry out those decisions.
  bool SendTask(const std::string& name, const NodeSummary& summary);
  template <class Work, class Then>
  void Send(const std::string& name, Work work, Then then, bool only_saves = false);
  void NoteSuccess(const std::string& name);
  void Retry(const std::string& name, const cloud::CloudFault& fault);
  void SendToSave(const std::string& name);
  void SendEnsureInstance(const std::string& name);
  void SendToSyncNode(const std::string& name, const Strings& nodes, bool cordoned);
  void SendToCheck(const std::string& name, const NodeSummary& summary);
  void SendToRemove(const std::string& name, bool has_live_node);
  void SendToForget(const std::string& name, const Strings& nodes);
  void SendToSurvey(const std::string& key);
  void TakeSurvey(const Worker& worker, const std::vector<cloud::CloudInstance>& instances);

  scheduler::Scheduler& scheduler_;
  scheduler::Inventory& inventory_;
  CloudWorkQueue& work_queue_;
  Options options_;
  std::map<std::string, MachineState> tracked_;
  std::map<std::string, Worker> workers_;
  std::map<std::pair<std::string, std::string>, ZoneBackoff> backoffs_;  // By group and domain.
  // Removed machines, until the deletion of their records is observed.
  std::set<std::string> forgotten_;
  // Machines that each group keeps. This and held_ are recomputed in each Step().
  std::map<std::string, std::int64_t> staying_;
  std::set<std::string> held_;
  std::int64_t orders_ = 0;
  Time now_;
  Time wake_ = kFarFuture;
  bool changed_ = false;
};

}  // namespace berth::autoscaler
