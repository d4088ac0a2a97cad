// Carries out the engine's evictions, and evicts a partly bound gang whose other pods are not bound in time. An
// eviction that fails is cancelled, so that the engine can look for other victims.
#pragma once

#include "controller/agents.h"
#include "controller/binder.h"
#include "controller/disruption_budgets.h"
#include "controller/job_loop.h"

namespace berth::controller {

class Evictor {
 public:
  struct Parts {
    kube::Api& api;
    scheduler::Scheduler& scheduler;
    PodCache& pod_cache;
    Binder& binder;
    DisruptionBudgets& budgets;
    JobLoop& jobs;
    Events& events;
  };

  // The parts must outlive it.
  Evictor(Parts parts, Owners& owners, Duration gang_timeout)
      : parts_(parts), owners_(owners), gang_timeout_(gang_timeout) {}

  void Evict(const engine::Eviction& eviction);
  // Ends what is left of a pod's grace period.
  void Kill(const std::string& id);
  // Records that a card has failed under a pod of this owner, which was bound at `since` and holds `gpus`. Gives why
  // that counts against the owner, or "" for a free retry. See api/gpu_faults.h.
  std::string RecordGpuFault(const std::string& owner_uid, const std::string& gpu, Time since, std::int64_t gpus);
  // Suspends the pod's Job, or else evicts the pod. With `with_backoff`, the Job resumes after a growing delay.
  void Stop(const std::string& id, const manifest::Disruption& cause, bool with_backoff);
  void WatchGangs();
  // Warns, and later evicts, the pods that agents find using more than their share. A Job counts that as a failure.
  void WatchOveruse(const Agents& agents);

 private:
  struct Split {
    Duration since{};
    size_t bound = 0;
  };

  // Returns whether the pod is bound, and is yet to be stopped.
  bool Announce(const std::string& id, const manifest::Disruption& cause);
  // Sends the calls one after another, each until it succeeds or the pod has gone.
  void SendInTurn(const std::string& id, const std::string& uid, std::deque<kube::ApiCall> calls, int failures = 0);
  void DeleteAlone(const std::string& id, const std::string& uid, const std::string& why);
  void AwaitSuspension(const std::string& id, const std::string& uid);
  void EvictPod(const std::string& id, const std::string& uid);
  void FailPod(const std::string& id, const std::string& uid, const std::string& why);
  void Withdraw(const std::string& id, const std::string& uid, const std::string& why);
  [[nodiscard]] bool IsSplit(const GangRecord& gang) const;

  Parts parts_;
  Owners& owners_;
  Duration gang_timeout_;
  std::set<std::string> past_budgets_;                         // Pods whose eviction no disruption budget may stop.
  std::map<std::string, Split> splits_;                        // By gang.
  std::map<std::pair<std::string, bool>, Duration> overuses_;  // Time of the last action, by pod uid and `evict`.
};

}  // namespace berth::controller
