// Does for one server what the kubelet does: runs the pods that have an allocation, and records how they end.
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
  // After loading: finds the pods of an earlier server again, so that those which ended meanwhile count before any
  // deadline does. It starts nothing.
  void Resume();
  // Both only write to the store.
  void Bind(const ObjectKey& key, const Allocation& allocation, bool simulated, Time now);
  // Returns the pods as they ended. `before_failure` may still evict one that has failed, or give false to have it
  // left for the next call.
  std::vector<Value> RecordEnds(Time now, const std::function<bool(const Value&)>& before_failure);

  // Starts and stops processes and removes logs. Call it only when all writes are committed: a job must never run
  // that a restart would not know of. It does a bounded amount, and says whether it should be called again soon.
  bool Act();

  // The pods that are bound, and have not started since their cards are not ready.
  [[nodiscard]] std::vector<ObjectKey> Postponed() const;
  // Has Act() look at those again.
  void Retry();

  // Null unless the run with this id (see RunIdOf()) goes on.
  [[nodiscard]] const ObjectKey* FindRunning(const std::string& uid) const;
  // The runs that may have files.
  [[nodiscard]] std::set<std::string> run_ids() const;
  // Those that wait or run.
  [[nodiscard]] std::int64_t live_pods() const { return std::ssize(live_); }

 private:
  void Sync(const std::string& uid);

  store::Store& store_;
  runtime::Runner& runner_;
  PlanFor plan_;
  IsReady is_ready_;
  RendezvousPorts ports_;
  std::set<std::string> postponed_;
  std::set<ObjectKey> live_;
  std::map<ObjectKey, Strings> runs_;
  std::map<std::string, ObjectKey> running_;
  std::deque<std::string> to_sync_;
  std::set<std::string> queued_;  // The same, as a set.
  Strings to_discard_;
  std::vector<std::pair<std::string, runtime::Journal>> unjudged_;
};

// Writes restart counts and exit codes into status.containerStatuses and status.initContainerStatuses.
void WriteContainerStatuses(Value& pod, const runtime::Journal& journal);

}  // namespace berth::standalone
