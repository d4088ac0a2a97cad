// The pods that have an allocation, by workload, indexed in the orders that preemption and reservations need.
#pragma once

#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "engine/durations.h"
#include "engine/placement/fleet.h"
#include "engine/placement/node_finder.h"
#include "engine/quota/ledger.h"
#include "engine/quota/routing.h"

namespace berth::engine {

struct AdmittedWorkload;

// How many more evictions a PodDisruptionBudget allows.
using DisruptionBudget = std::shared_ptr<std::int64_t>;

// What a pod that may be moved would ask for elsewhere.
struct Mobility {
  Demand demand;
  std::optional<NodeFinder> finder;  // For `demand`, within the pod's flavors. Made when it is first needed.
};

struct AssignedPod {
  std::string pod;
  Allocation allocation;
  Footprint footprint;
  Debits debits;
  AdmittedWorkload* admitted = nullptr;
  size_t place = 0;             // Index in AdmittedWorkload::pods.
  std::int64_t milli_gpus = 0;  // A shared GPU counts as the fraction held.
  std::int64_t leaving = 0;     // 0 until the pod is told to stop; then its key in terminating().
  std::vector<DisruptionBudget> budgets;
  double gpu_price = 0;       // As it is booked in UsageLimits.
  Time ends_by;               // When a terminating pod's grace period ends.
  bool is_reclaimed = false;  // It was a borrower when its place was given to another.
  bool is_killed = false;
  std::shared_ptr<Mobility> mobility;  // Null unless the pod may be moved.
  Strings unpaid_claims;               // Those for which another pod of its queue is charged.
  std::string submitted_as;            // Its Workload::id, if it is admitted under an eviction group's instead.

  // The allocation's charges, less those of `unpaid_claims`.
  [[nodiscard]] std::vector<Charge> ListOwedCharges() const;
  void SpendBudgets(int pods) const {
    for (const DisruptionBudget& budget : budgets) *budget -= pods;
  }
};

// The running pods of one workload, which are evicted together or not at all.
struct AdmittedWorkload {
  Workload about;  // Without pod sets.
  Time started;
  // The time that ranks the workload as a victim: its start, or if it had a reservation, Settings::reserve_after
  // before. So workloads that were backfilled just ahead of it are evicted first.
  Time seniority;
  Time unsaved_since;  // `seniority`, or its last checkpoint. kFarFuture if it has nothing to lose.
  MemberId queue = kNone;
  bool is_guest = false;    // See Route::is_guest.
  std::int64_t serial = 0;  // Rises with each new workload.
  std::vector<AssignedPod*> pods;
  std::int64_t staying = 0;  // Number of pods that are not terminating.

  Time expected_end;
  bool end_is_guessed = false;  // With no history or time limit, the workload is assumed to run as long again.
  bool has_preempted = false;
  bool guarded = false;  // Whether any pod has been under a PodDisruptionBudget.
  mutable bool evicted_in_trial = false;

  [[nodiscard]] std::int64_t rank_by_class() const { return RankByClass(about.pod_priority, is_guest); }
  [[nodiscard]] bool BudgetsAllowEviction() const;
  [[nodiscard]] std::int64_t CountMilliGpus() const;
};

// Eviction order: lower priority first, then the workload that has the least unsaved time.
using VictimKey = std::tuple<std::int64_t, Duration, std::int64_t, std::int64_t>;
VictimKey VictimKeyOf(const AdmittedWorkload& admitted, std::int64_t priority);

class AdmittedWorkloads {
 public:
  using ByVictimKey = std::map<VictimKey, AdmittedWorkload*>;
  using ByEnd = std::map<std::pair<Time, std::int64_t>, AdmittedWorkload*>;

  explicit AdmittedWorkloads(const Durations& durations) : durations_(durations) {}

  // Finds or creates the AdmittedWorkload. A new one must be given a pod with Add() at once.
  AdmittedWorkload& Open(Workload&& about, MemberId queue, bool is_guest, Time started, Time now);
  void SetLimit(AdmittedWorkload& admitted, Duration limit, Time now);
  // Requires a pod that holds nothing yet.
  AssignedPod& Add(AdmittedWorkload& admitted, AssignedPod&& assigned_pod, bool leaving);
  void MarkLeaving(AssignedPod& assigned_pod);
  // Removing a workload's last pod removes the workload too.
  void Remove(AssignedPod& assigned_pod);
  void SetMobility(AssignedPod& assigned_pod, std::shared_ptr<Mobility> mobility) {
    movable_ += (mobility ? 1 : 0) - (assigned_pod.mobility ? 1 : 0);
    assigned_pod.mobility = std::move(mobility);
  }
  // Reorders the workloads that have saved a checkpoint by now. Returns whether there were any.
  bool NoteCheckpoints(Time now);
  [[nodiscard]] Time next_checkpoint() const {
    return by_next_checkpoint_.empty() ? kFarFuture : by_next_checkpoint_.begin()->first.first;
  }
  [[nodiscard]] bool has_movable() const { return movable_ > 0; }
  // Recomputes the workload's expected end.
  void Reconsider(AdmittedWorkload& admitted, Time now) {
    Amend(admitted, [&](AdmittedWorkload& same) { Expect(same, now); });
  }
  // Lets `edit` change a workload's queue, its priorities or whether it is a guest.
  template <class Edit>
  void Amend(AdmittedWorkload& admitted, Edit edit) {
    if (admitted.staying > 0) Unlist(admitted);
    edit(admitted);
    if (admitted.staying > 0) List(admitted);
  }

  [[nodiscard]] AssignedPod* Find(const std::string& pod) { return pods_.Find(pod); }
  [[nodiscard]] const AssignedPod* Find(const std::string& pod) const { return pods_.Find(pod); }
  [[nodiscard]] AdmittedWorkload* FindWorkload(const std::string& workload) { return workloads_.Find(workload); }
  // Whether a pod of the workload that was submitted with this id runs, alone or in an eviction group.
  [[nodiscard]] bool HasPodsOf(const std::string& workload) const {
    return workloads_.Find(workload) != nullptr || grouped_pods_.Find(workload) != nullptr;
  }
  [[nodiscard]] std::int64_t pod_count() const { return static_cast<std::int64_t>(pods_.size()); }
  [[nodiscard]] std::int64_t last_serial() const { return serials_; }
  [[nodiscard]] std::vector<AssignedPod*> All() const;
  // The pods on a node, even one that is not in the fleet.
  [[nodiscard]] const std::vector<AssignedPod*>& On(const std::string& node) const;
  [[nodiscard]] const std::map<std::int64_t, AssignedPod*>& terminating() const { return terminating_; }

  // The next three indexes leave out workloads whose pods are all terminating. In() lists a queue's workloads by
  // priority; for kNone, those without a queue, by PriorityClass.
  [[nodiscard]] const ByVictimKey& In(MemberId queue) const;
  [[nodiscard]] const ByVictimKey& by_pod_priority() const { return by_pod_priority_; }
  // Leaves out workloads that are not expected to end. Those past their expected end get a new estimate first.
  const ByEnd& ByExpectedEnd(Time now);

 private:
  void Expect(AdmittedWorkload& admitted, Time now) const;
  void List(AdmittedWorkload& admitted);
  void Unlist(const AdmittedWorkload& admitted);

  const Durations& durations_;

  Lookup<std::string, AdmittedWorkload> workloads_;
  Lookup<std::string, AssignedPod> pods_;
  Lookup<std::string, std::vector<AssignedPod*>> by_node_;
  Lookup<std::string, std::int64_t> grouped_pods_;  // Counts by AssignedPod::submitted_as.
  std::vector<ByVictimKey> by_queue_;               // Indexed by MemberId + 1.
  ByVictimKey by_pod_priority_;
  ByEnd by_end_;
  ByEnd by_next_checkpoint_;
  Time now_;
  std::int64_t movable_ = 0;
  std::map<std::int64_t, AssignedPod*> terminating_;
  std::int64_t serials_ = 0;
};

}  // namespace berth::engine
