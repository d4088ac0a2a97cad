// The standalone counterpart of the kubelet: runs the pods that have an allocation, and records how they end.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <set>
#include <string>

#include "model/workload.h"
#include "runtime/runner.h"
#include "standalone/rendezvous_ports.h"
#include "store/store.h"

namespace berth::standalone {

class PodLoop {
 public:
  using PlanFor = std::function<Result<runtime::Launch>(const Value& pod)>;

  // Whether a pod's cards are ready for it to start. If not, it waits for Retry().
  using IsReady = std::function<bool(const Value& pod)>;

  PodLoop(store::Store& store, runtime::Runner& runner, PlanFor plan, IsReady is_ready)
      : store_(store), runner_(runner), plan_(std::move(plan)), is_ready_(std::move(is_ready)) {}

  void Observe(const store::Change& change);
  // Call after loading the store. Reattaches to the pods that an earlier server started, so that those which ended
  // meanwhile are recorded before any deadline is checked. Starts nothing.
  void Resume();
  // Bind() and RecordEnds() only write to the store; they start and stop no process.
  void Bind(const ObjectKey& key, const Allocation& allocation, bool simulated, Time now);
  // Records the pods that have ended, and returns them. `before_failure` is called first for each failed pod; it may
  // evict the pod, or return false to defer it to the next call.
  std::vector<Value> RecordEnds(Time now, const std::function<bool(const Value&)>& before_failure);

  // Starts and stops processes and removes logs. Call it only when all writes are committed: a job must never run
  // that a restart would not know of. It does a bounded amount, and says whether it should be called again soon.
  bool Act();
  // Call instead of Act() when the commit has failed.
  void ForgetUncommitted();

  // The pods that are bound, and have not started since their cards are not ready.
  [[nodiscard]] std::vector<ObjectKey> Postponed() const;
  // Makes the next Act() try the postponed pods again.
  void Retry();

  // The pod whose current run has this id (see RunIdOf()), or null if that run is not in progress.
  [[nodiscard]] const ObjectKey* FindRunning(const std::string& uid) const;
  // The ids of all runs that may have a log or a journal on disk.
  [[nodiscard]] std::set<std::string> run_ids() const;
  // The number of pending and running pods.
  [[nodiscard]] std::int64_t live_pods() const { return std::ssize(live_); }
  [[nodiscard]] std::int64_t CountLivePodsOf(uid_t user) const;

 private:
  void Sync(const std::string& uid);

  store::Store& store_;
  runtime::Runner& runner_;
  PlanFor plan_;
  IsReady is_ready_;
  RendezvousPorts ports_;
  std::set<std::string> postponed_;
  std::map<ObjectKey, uid_t> live_;
  std::map<ObjectKey, Strings> runs_;
  std::map<std::string, ObjectKey> running_;
  std::deque<std::string> to_sync_;
  std::set<std::string> queued_;  // The contents of `to_sync_`, as a set.
  Strings to_discard_;
  Strings uncommitted_;  // The runs that were bound since the last commit.
  std::vector<std::pair<std::string, runtime::Journal>> unjudged_;
};

// Writes restart counts and exit codes into status.containerStatuses and status.initContainerStatuses.
void WriteContainerStatuses(Value& pod, const runtime::Journal& journal);

}  // namespace berth::standalone
