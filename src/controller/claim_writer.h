// Writes the allocations of ResourceClaims before their pods are bound, and takes back those of pods that were not.
//
// The API server checks no allocation. So a pod is bound only once the watch shows its own writes, and with them every
// earlier write of another scheduler, and its devices are still its own then. What is taken back follows from the
// cluster alone: a claim that is reserved for a pod of berth's that waits. That covers a kill, a gang that was partly
// written, and a bind that was refused.
#pragma once

#include "controller/pod_cache.h"
#include "kube/api.h"

namespace berth::controller {

class ClaimWriter {
 public:
  // All must outlive it, and no callback of `api` may come after it has gone.
  ClaimWriter(kube::Api& api, scheduler::Scheduler& scheduler, PodCache& pod_cache)
      : api_(api), scheduler_(scheduler), pod_cache_(pod_cache) {}

  // Both take null once the object is gone.
  void ObserveClaim(const ObjectKey& key, const Value* object);
  void ObservePod(const ObjectKey& key, const Value* pod);

  // `done` is called once for each write that this returns the number of, and never at once.
  using Done = std::function<void(const std::string& failure)>;
  Result<int> Write(const Value& pod, const Allocation& allocation, const Done& done);
  // Whether the pod may be bound, given that its writes succeeded `age` ago. Fails if it never may.
  [[nodiscard]] Result<bool> IsConfirmed(const std::string& pod_uid, const Allocation& allocation, Duration age) const;

  // Takes back the claims of pods that wait.
  void Step();

 private:
  // Sends the calls in turn. Each is made from the reply to the one before.
  using Writes = std::deque<std::function<kube::ApiCall(const kube::ApiReply& reply)>>;
  void SendInTurn(Writes writes, const kube::ApiReply& reply, Done done);
  Result<Writes> PlanWrites(const Value& pod, const HeldClaim& claim, const std::string& node);
  Result<Writes> PlanExtendedWrites(const Value& pod, const HeldClaim& claim, const std::string& node);
  [[nodiscard]] bool IsReplaced(const std::string& name, const manifest::ResourceClaim::Consumer& owner) const;
  // Returns whether all the claim's pods are bound, gone, or another scheduler's.
  bool Review(const std::string& name, const manifest::ResourceClaim& claim);

  kube::Api& api_;
  scheduler::Scheduler& scheduler_;
  PodCache& pod_cache_;
  std::set<std::string> unsettled_;  // Claims that may have to be taken back.
  std::set<std::string> clearing_;
  // The claims for extended resources whose pods have ended. Kubernetes 1.34 frees those only once the pod is deleted.
  std::set<std::string> ended_;
  std::set<ObjectKey> rivals_;  // Other schedulers' pending pods that may claim devices.
  Duration next_review_{};
};

}  // namespace berth::controller
