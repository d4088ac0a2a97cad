// All that the engine knows, and the few changes that keep its parts in step. Only the engine's own code sees it.
#pragma once

#include "engine/queueing/holds.h"
#include "engine/quota/past_use.h"
#include "engine/scaling/scale_up_state.h"

namespace berth::engine {

struct ClusterState {
  explicit ClusterState(const Settings& chosen);

  // Books what the pod holds. `assigned_pod` needs its pod, allocation, footprint and debits. Past use counts it from
  // `since`.
  void Occupy(AdmittedWorkload& admitted, AssignedPod&& assigned_pod, Time since, bool leaving);
  // The pod keeps what it holds, but the future ledgers no longer count it.
  void MarkLeaving(AssignedPod& assigned_pod);
  void Release(AssignedPod& assigned_pod);

  // Turns placements from a trial into assigned pods, and returns their workload. The pending workload is gone
  // afterwards.
  AdmittedWorkload& Start(PendingWorkload& pending, std::vector<Placement> placements);
  void AddNomination(Nomination nomination);
  void BookNomination(const Nomination& nomination, int sign);
  // Drops its nomination or its reservation, if it has one.
  void DropHolds(PendingWorkload& pending);
  // For when nodes or queues change under them. Whoever had a nomination is nominated.
  void DropAllHolds();
  // Frees the node assignments of the pods that are leaving, or books them again. Like holds, this lasts only within a
  // decision.
  void VacateTerminating(bool vacate);
  // Makes the fleet show what is really in use.
  void LiftHolds();

  void NoteOpening() { opened_at = ++changes; }
  // For when pods have come, or changed, that a waiting pod may be seeking.
  void OnPodsChanged() {
    if (waiting.SeeksPods()) NoteOpening();
  }
  // `sign` is 1 to enter the pod in the affinity index and -1 to strike it out.
  void IndexPod(const AssignedPod& pod, int sign) {
    placer.affinity_index.Book(pod.footprint, pod.leaving == 0 ? sign : 0, pod.leaving == 0 ? 0 : sign);
  }
  // What to call `other` in a message about `reader`.
  [[nodiscard]] std::string Mention(const Workload& other, const Workload& reader) const {
    return settings.hide_other_namespaces && other.ns != reader.ns ? "a job of another namespace" : other.title;
  }
  [[nodiscard]] bool SameTree(MemberId a, MemberId b) const {
    return a != kNone && b != kNone && tree.member(a).root() == tree.member(b).root();
  }
  [[nodiscard]] bool IsStrict(MemberId queue) const { return queue != kNone && tree.member(queue).queue->strict_fifo; }
  // Its LocalQueue's past use over its weight; 0 in a queue that does not go by that.
  [[nodiscard]] double PastUseOf(const SubQueue& sub_queue);

  Settings settings;
  Policy policy;
  QuotaTree tree;
  Placer placer;
  Placer vacant{Packing::kFirstFit};  // With nothing running, every card usable and every group grown.
  ScaleUpState scale_up{settings.max_spend};
  Ledger ledger{tree};
  Ledger settled{tree};  // As it will be when the pods that are leaving have left, and the nominations have been met.
  Ledger nominated_quota{tree};  // The nominations alone.
  Durations durations;
  PastUse past_use;
  AdmittedWorkloads running{durations};
  PendingQueue waiting{policy, tree, placer};
  Holds holds;
  std::map<std::string, DisruptionBudget> budgets;

  Strings nominees;       // Workloads that go first in the next decision.
  Strings late_arrivals;  // Workloads that came while there were nominations.
  // How often a workload that had evicted others was evicted itself, and when last.
  struct Reversals {
    int count = 0;
    Time time;
    std::int64_t turnover = 0;
  };
  Lookup<std::int64_t, Reversals> reversals;  // By arrival.
  std::int64_t turnover = 0;                  // Counts arrivals, ends, and changes to nodes and queues.

  Time now;
  Time wake = kFarFuture;
  int deferrals = 0;            // Decisions in a row that left searches for victims to the next.
  bool drains = false;          // Whether some queue is stopped with HoldAndDrain,
  bool drain_due = false;       // and may still have running pods.
  bool faults_due = false;      // Whether a pod may be staying on a card that has a fault, or on a node that is to go.
  std::int64_t changes = 0;     // Counts every change.
  std::int64_t opened_at = 0;   // The last change after which a refused workload might fit.
  std::int64_t rebuilt_at = 0;  // The last change to nodes or queues.

 private:
  void BookFuture(const AdmittedWorkload& admitted, const Debits& debits, int sign);

  void BookArrivals(const Nomination& nomination, int sign);
  void NoteEarlyEnd(const AssignedPod& assigned_pod);

  bool terminating_vacated_ = false;
};

// For past use.
std::int64_t WeighUse(std::int64_t milli_gpus, std::int64_t milli_cpus);

}  // namespace berth::engine
