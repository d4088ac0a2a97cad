// The pods that hold something, by workload, in the orders that preemption and reservations look at them.
#pragma once

#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "engine/durations.h"
#include "engine/placement/fleet.h"
#include "engine/quota/ledger.h"

namespace berth::engine {

struct AdmittedWorkload;

// How many more of its pods may be evicted.
using DisruptionBudget = std::shared_ptr<std::int64_t>;

struct AssignedPod {
  std::string pod;
  Allocation allocation;
  Footprint footprint;
  Debits debits;
  AdmittedWorkload* admitted = nullptr;
  size_t place = 0;             // In its workload's pods.
  std::int64_t milli_gpus = 0;  // Shares count as their part of a card.
  std::int64_t leaving = 0;     // Once it has been told to stop: its place in AdmittedWorkloads::terminating().
  std::vector<DisruptionBudget> budgets;

  void SpendBudgets(int pods) const {
    for (const DisruptionBudget& budget : budgets) *budget -= pods;
  }
};

// The running pods of one workload, which are evicted together or not at all.
struct AdmittedWorkload {
  Workload about;  // Without pod sets.
  Time started;
  // Its start; but if it had a reservation, when it began to wait, so that those who passed it are evicted first.
  Time seniority;
  MemberId queue = kNone;
  std::int64_t serial = 0;  // Rises with each new workload.
  std::vector<AssignedPod*> pods;
  std::int64_t staying = 0;  // Its pods that are not leaving.

  Time expected_end;
  bool end_is_guessed = false;  // With nothing to go on, it is expected to run as long again.
  bool has_preempted = false;
  bool guarded = false;  // Whether a pod of it has had a budget.
  mutable bool evicted_in_trial = false;

  [[nodiscard]] bool BudgetsAllowEviction() const;
  [[nodiscard]] std::int64_t CountMilliGpus() const;
};

// Lower priority first; then the one that has run for less, which loses less.
using VictimKey = std::tuple<std::int64_t, Duration, std::int64_t, std::int64_t>;
VictimKey VictimKeyOf(const AdmittedWorkload& admitted, std::int64_t priority);

class AdmittedWorkloads {
 public:
  using ByVictimKey = std::map<VictimKey, AdmittedWorkload*>;
  using ByEnd = std::map<std::pair<Time, std::int64_t>, AdmittedWorkload*>;

  explicit AdmittedWorkloads(const Durations& durations) : durations_(durations) {}

  // The workload's run. A new one must be given a pod at once.
  AdmittedWorkload& Open(Workload&& about, MemberId queue, Time started, Time now);
  // Requires a pod that holds nothing yet.
  AssignedPod& Add(AdmittedWorkload& admitted, AssignedPod&& assigned_pod, bool leaving);
  void MarkLeaving(AssignedPod& assigned_pod);
  // The workload goes with its last pod.
  void Remove(AssignedPod& assigned_pod);
  // Judges its end anew.
  void Reconsider(AdmittedWorkload& admitted, Time now) {
    Amend(admitted, [&](AdmittedWorkload& same) { Expect(same, now); });
  }
  // Lets `edit` change a workload's queue or priorities.
  template <class Edit>
  void Amend(AdmittedWorkload& admitted, Edit edit) {
    if (admitted.staying > 0) Unlist(admitted);
    edit(admitted);
    if (admitted.staying > 0) List(admitted);
  }

  [[nodiscard]] AssignedPod* Find(const std::string& pod) { return pods_.Find(pod); }
  [[nodiscard]] const AssignedPod* Find(const std::string& pod) const { return pods_.Find(pod); }
  [[nodiscard]] AdmittedWorkload* FindWorkload(const std::string& workload) { return workloads_.Find(workload); }
  [[nodiscard]] std::int64_t pod_count() const { return static_cast<std::int64_t>(pods_.size()); }
  [[nodiscard]] std::int64_t last_serial() const { return serials_; }
  [[nodiscard]] std::vector<AssignedPod*> All() const;
  // Also for a node that is not in the fleet.
  [[nodiscard]] const std::vector<AssignedPod*>& On(const std::string& node) const;
  [[nodiscard]] const std::map<std::int64_t, AssignedPod*>& terminating() const { return terminating_; }

  // These three leave out the workloads whose pods are all leaving.
  // By priority; for kNone, the workloads without a queue by that of their PriorityClass.
  [[nodiscard]] const ByVictimKey& In(MemberId queue) const;
  [[nodiscard]] const ByVictimKey& by_pod_priority() const { return by_pod_priority_; }
  // Without the endless ones. Runs that have outlived what was expected of them are judged anew first.
  const ByEnd& ByExpectedEnd(Time now);

 private:
  void Expect(AdmittedWorkload& admitted, Time now) const;
  void List(AdmittedWorkload& admitted);
  void Unlist(const AdmittedWorkload& admitted);

  const Durations& durations_;

  Lookup<std::string, AdmittedWorkload> workloads_;
  Lookup<std::string, AssignedPod> pods_;
  Lookup<std::string, std::vector<AssignedPod*>> by_node_;
  std::vector<ByVictimKey> by_queue_;  // At the MemberId plus one.
  ByVictimKey by_pod_priority_;
  ByEnd by_end_;
  std::map<std::int64_t, AssignedPod*> terminating_;
  std::int64_t serials_ = 0;
};

}  // namespace berth::engine
