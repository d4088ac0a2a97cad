#include "engine/explanation/start_estimate.h"

#include <algorithm>

#include "engine/engine.h"

namespace berth::engine {
namespace {

// These limits keep an estimate within about a second.
constexpr size_t kMaxPendingWorkloads = 20'000;
constexpr int kMaxDecisions = 20'000;

class ForwardSimulation {
 public:
  ForwardSimulation(const ClusterState& cluster, const PendingWorkload& pending)
      : cluster_(cluster), target_(pending), engine_(cluster.settings), now_(cluster.now) {}

  StartEstimate Run() {
    CopyState();
    for (int decisions = 0; !estimate_.too_far; estimate_.too_far = ++decisions == kMaxDecisions) {
      if (Decide()) {
        estimate_.start = now_;
        break;
      }
      if (engine_.next_wake() <= now_) continue;
      if (ends_.empty()) break;
      now_ = std::max(now_, ends_.begin()->first);
      engine_.SetTime(now_);
      for (; !ends_.empty() && ends_.begin()->first <= now_; ends_.erase(ends_.begin())) End(ends_.begin()->second);
    }
    return estimate_;
  }

 private:
  struct Ending {
    std::string pod;
    std::string title;
    std::int64_t samples = 0;
    bool evicted = false;
  };

  void CopyState() {
    engine_.SetTime(now_);
    engine_.SetPolicy(cluster_.policy);
    for (const NodeState* state : cluster_.placer.fleet.nodes()) engine_.SetNode(state->node);
    for (const AssignedPod* pod : cluster_.running.All()) {
      engine_.Adopt(
          {.id = pod->pod,
           .of = pod->admitted->about,
           .started = pod->admitted->started,
           .leaving = pod->leaving != 0,
           .constraints = pod->footprint.pod_class ? pod->footprint.pod_class->constraints : SharedPodConstraints(),
           .allocation = pod->allocation});
      if (!pod->admitted->BudgetsAllowEviction()) engine_.SetDisruptionBudgets(pod->pod, {"spent"});
      if (pod->leaving != 0) {
        ends_.emplace(now_, Ending{pod->pod, pod->admitted->about.title, 0, true});
      } else {
        ExpectEnd(pod->pod, pod->admitted->about, pod->admitted->started, pod->place == 0);
      }
    }
    engine_.LearnFrom(cluster_);
    std::vector<PendingWorkload*> pending_workloads = cluster_.waiting.InOrder();
    pending_workloads.resize(std::min(pending_workloads.size(), kMaxPendingWorkloads));
    for (const Nomination& nomination : cluster_.holds.nominations) pending_workloads.push_back(nomination.pending);
    estimate_.too_far = std::ranges::count(pending_workloads, &target_) == 0;
    for (const PendingWorkload* pending : pending_workloads) {
      Workload workload = Reassemble(*pending);
      workload.nominated = pending->aside;
      engine_.Submit(std::move(workload));
      for (const std::string& pod : pending->pods) pending_of_[pod] = pending;
    }
  }

  void ExpectEnd(const std::string& pod, const Workload& about, Time started, bool first_pod) {
    if (const auto likely = cluster_.durations.Likely(about, now_ - started)) {
      ends_.emplace(started + likely->length, Ending{pod, cluster_.Mention(about, target_.about), likely->samples});
    } else if (first_pod && !about.is_service) {
      if (estimate_.unknown++ == 0) estimate_.first_unknown = cluster_.Mention(about, target_.about);
    }
  }

  void End(const Ending& ending) {
    if (engine_.AllocationOf(ending.pod) == nullptr) return;
    engine_.Release(ending.pod, Engine::Ending::kCutShort);
    if (ending.evicted) return;
    estimate_.after = ending.title;
    estimate_.samples = ending.samples;
  }

  // Runs one decision, and returns whether the target workload started.
  bool Decide() {
    const Plan plan = engine_.Decide();
    for (const auto& [pod, allocation] : plan.starts) {
      const PendingWorkload& pending = *pending_of_[pod];
      if (&pending == &target_) return true;
      const bool first_pod = pod == pending.pods.front();
      estimate_.ahead += first_pod ? 1 : 0;
      ExpectEnd(pod, pending.about, now_, first_pod);
    }
    for (const Eviction& eviction : plan.evictions) ends_.emplace(now_, Ending{eviction.pod, "", 0, true});
    return false;
  }

  const ClusterState& cluster_;
  const PendingWorkload& target_;
  Engine engine_;
  Time now_;
  std::multimap<Time, Ending> ends_;
  Lookup<std::string, const PendingWorkload*> pending_of_;
  StartEstimate estimate_;
};

}  // namespace

StartEstimate EstimateStart(const ClusterState& cluster, const PendingWorkload& pending) {
  return ForwardSimulation(cluster, pending).Run();
}

}  // namespace berth::engine
