// Takes each machine from the engine's purchase to its end.
//
// A machine is Booting, Ready, Cordoned and then Removing; only from Cordoned is there a way back. Its record is stored
// before each call to the cloud that rests on it, and is dropped only when the cloud has said that nothing is left, or
// has long shown nothing. It is removed only when no pod keeps its node, or when the cloud has ended it already. A
// machine that has the cluster's tag and no record is given one.
#pragma once

#include "autoscaler/work_queue.h"
#include "scheduler/scheduler.h"

namespace berth::autoscaler {

class MachineLoop {
 public:
  struct Options {
    Duration poll = Seconds(5);  // Of a machine that is changing. All other pauses are multiples of it.
    bool simulated = false;      // Nobody else places pods, and no machine can lack a record.
    std::function<void(bool is_trouble, const std::string&)> log = [](bool, const std::string&) {};
    // Told of each machine that had an id, as its record is dropped.
    std::function<void(const manifest::GpuMachine&)> on_gone = [](const manifest::GpuMachine&) {};
  };

  // Both must outlive it, and no task may end after it has.
  MachineLoop(scheduler::Scheduler& scheduler, CloudWorkQueue& work_queue, Options options)
      : scheduler_(scheduler),
        inventory_(scheduler.inventory()),
        work_queue_(work_queue),
        options_(std::move(options)) {}

  // Takes a GpuMachine, or null once it is gone. Of one that it knows, it takes only a deletion and a notice.
  void Observe(const std::string& name, const Value* record);
  void Order(const std::vector<Purchase>& purchases, Time now);
  // Requires that the scheduler knows all nodes and pods, and this all records.
  void Step(Time now);
  [[nodiscard]] Time next_wake() const { return wake_; }
  // Whether the engine has had news since the last call.
  bool TakeNews() { return std::exchange(has_news_, false); }

 private:
  // What is known of a machine beside its record. A new leader does without it.
  struct MachineState {
    std::string worker;
    std::shared_ptr<const manifest::NodeGroup> compared;  // The group whose credentials it has.
    bool unsaved = false;
    bool unordered = false;                          // It is certain that the cloud has nothing of it.
    bool running = false;                            // The cloud says so.
    bool removed = false;                            // And that it is gone.
    bool deleting = false;                           // Its record is.
    bool fresh = false;                              // No pod has used its GPUs yet.
    std::optional<std::pair<Strings, bool>> synced;  // Its nodes, and whether they were cordoned.
    std::optional<Time> idle_since;
    std::optional<Time> missing_since;  // Its node; or, while it is being removed, the machine itself.
    Time not_before;
    int failures = 0;
  };
  struct Worker {
    cloud::CloudAccount account;
    bool busy = false;
    bool in_use = false;
    bool owes_survey = false;  // A removal may have left a machine under another name.
    Time not_before;
    Time survey_at;
    int failures = 0;
  };
  struct ZoneBackoff {
    Time until;
    int count = 0;
    std::int64_t spares = 0;
  };
  // A machine's nodes, as the engine has them.
  struct NodeSummary {
    Strings nodes;
    std::string blocking_pod;  // What keeps them.
    bool ready = false;
    bool lost = false;
    bool departing = false;
    bool noticed = false;
    bool kept = false;
    bool has_work = false;  // On its GPUs.
  };

  // In machine_loop.cc: what is to become of a machine.
  void Add(manifest::GpuMachine machine, MachineState tracked);
  void Edit(const std::string& name, const std::function<void(manifest::GpuMachine&)>& edit);
  [[nodiscard]] NodeSummary SummarizeNodes(const manifest::GpuMachine& machine) const;
  bool HasCome(Time time);
  void FollowCredentials(const std::string& name);
  void Review(const std::string& name, const NodeSummary& summary);
  void ReviewBooting(manifest::GpuMachine& machine, const NodeSummary& summary);
  void ReviewReady(manifest::GpuMachine& machine, const NodeSummary& summary);
  void BackOff(const manifest::GpuMachine& machine, const std::string& what, const std::string& why,
               std::int64_t spares = 0);
  // Those of its batch that the cloud has sold.
  [[nodiscard]] std::int64_t CountSold(const manifest::GpuMachine& machine) const;
  void GiveUp(const std::string& name, const cloud::CloudFault& fault);
  Worker& WorkerOf(const std::shared_ptr<const manifest::NodeGroup>& group, std::string& key);

  // In autoscaler/machine_tasks.cc: what is done about it.
  bool SendTask(const std::string& name, const NodeSummary& summary);
  template <class Work, class Then>
  void Send(const std::string& name, Work work, Then then, bool only_saves = false);
  void NoteSuccess(const std::string& name);
  void Retry(const std::string& name, const cloud::CloudFault& fault);
  void SendToSave(const std::string& name);
  void SendToBring(const std::string& name);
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
  std::set<std::string> forgotten_;                                      // Until their records are seen to be gone.
  std::map<std::string, std::int64_t> staying_;                          // By group, within a step; as is the next.
  std::set<std::string> held_;
  std::int64_t orders_ = 0;
  Time now_;
  Time wake_ = kFarFuture;
  bool has_news_ = false;
};

}  // namespace berth::autoscaler
