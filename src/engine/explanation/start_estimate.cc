#include "engine/explanation/start_estimate.h"

#include <algorithm>
#include <deque>

#include "engine/engine.h"
#include "model/gpu_vendor.h"

namespace berth::engine {
namespace {

// These limits keep an estimate within about a second.
constexpr size_t kMaxPendingWorkloads = 20'000;
constexpr int kMaxDecisions = 20'000;
constexpr std::int64_t kMaxWork = 1'500'000;

class ForwardSimulation {
 public:
  // Without a target, it records every run until nothing more is known to end.
  ForwardSimulation(const ClusterState& cluster, const PendingWorkload* target, LaterPodsByJob later)
      : settings_(cluster.settings),
        policy_(cluster.policy),
        learned_{cluster.durations, cluster.past_use, cluster.limits},
        target_(target != nullptr ? target->about : Workload{}),
        later_(std::move(later)),
        now_(cluster.now) {
    for (const NodeState* state : cluster.placer.fleet.nodes()) nodes_.push_back(state->node);
    for (const AssignedPod* pod : cluster.running.All()) running_.push_back(CopyOf(*pod));
    std::vector<PendingWorkload*> pending_workloads = cluster.waiting.InOrder();
    pending_workloads.resize(std::min(pending_workloads.size(), kMaxPendingWorkloads));
    for (const Nomination& nomination : cluster.holds.nominations) pending_workloads.push_back(nomination.pending);
    estimate_.too_far = target != nullptr && std::ranges::count(pending_workloads, target) == 0;
    if (estimate_.too_far) return;
    for (const PendingWorkload* pending : pending_workloads)
      waiting_.emplace_back(Reassemble(*pending)).nominated = pending->aside;
  }

  StartEstimate Run() {
    if (!estimate_.too_far) SetUp();
    for (int decisions = 0; !estimate_.too_far; estimate_.too_far = IsOverLimits(++decisions)) {
      SubmitDue();
      if (Decide()) {
        estimate_.start = now_;
        break;
      }
      if (!late_.empty() || engine_->next_wake() <= now_) {
        due_ = std::exchange(late_, {});
        continue;
      }
      if (ends_.empty()) break;
      now_ = std::max(now_, ends_.begin()->first);
      engine_->SetTime(now_);
      for (; !ends_.empty() && ends_.begin()->first <= now_; ends_.erase(ends_.begin())) End(ends_.begin()->second);
    }
    return estimate_;
  }

  Forecast RunAll() {
    const bool is_cut_short = Run().too_far;
    return {std::move(runs_), is_cut_short};
  }

 private:
  struct Running {
    FoundPod pod;
    bool is_shielded = false;
  };

  struct Ending {
    std::string pod;
    std::string title;
    std::int64_t samples = 0;
    bool evicted = false;
    const Workload* about = nullptr;  // Null if it is evicted.
  };

  static Running CopyOf(const AssignedPod& pod) {
    return {{.id = pod.pod,
             .of = pod.admitted->about,
             .started = pod.admitted->started,
             .leaving = pod.leaving != 0,
             .constraints = pod.footprint.pod_class ? pod.footprint.pod_class->constraints : SharedPodConstraints(),
             .allocation = pod.allocation,
             .demand = pod.mobility ? std::optional(pod.mobility->demand) : std::nullopt},
            !pod.admitted->BudgetsAllowEviction()};
  }

  [[nodiscard]] bool IsOverLimits(int decisions) const {
    return decisions == kMaxDecisions || engine_->work() > kMaxWork || waiting_.size() > 2 * kMaxPendingWorkloads;
  }

  void SetUp() {
    engine_.emplace(settings_);
    engine_->SetTime(now_);
    engine_->SetPolicy(std::move(policy_));
    for (const auto& node : nodes_) engine_->SetNode(node);
    for (const auto& [pod, is_shielded] : running_) {
      engine_->Adopt(pod);
      engine_->SetMovable(pod.id, pod.demand);
      if (is_shielded) engine_->SetDisruptionBudgets(pod.id, {"spent"});
      if (pod.allocation) Record(pod.id, pod.of, *pod.allocation, pod.started, true);
      if (pod.leaving) {
        ends_.emplace(now_, Ending{pod.id, pod.of.title, 0, true});
      } else {
        ExpectEnd(pod.id, pod.of, pod.started);
      }
    }
    engine_->LearnFrom(learned_);
    for (const Workload& workload : waiting_) due_.push_back(&workload);
  }

  void SubmitDue() {
    for (const Workload* workload : std::exchange(due_, {})) {
      engine_->Submit(*workload);
      for (const PodSet& set : workload->pod_sets) {
        for (const std::string& pod : set.pods) workload_of_[pod] = workload;
      }
    }
  }

  // Makes the job's next pod, if it has one to come. It keeps the job's place in the queue.
  void MakeSuccessor(const std::string& pod, const Workload& about) {
    const auto later = later_.find({about.ns, about.title});
    if (later == later_.end() || later->second.count == 0) return;
    --later->second.count;
    Workload& next = waiting_.emplace_back(about);
    next.id = fmt::format("{} {:09}", ExistingPodOf(pod), waiting_.size());
    next.queue = later->second.queue;
    next.since = now_;
    next.nominated = false;
    next.pod_sets = {{later->second.demand, {next.id}}};
    existing_pod_of_[next.id] = ExistingPodOf(pod);
    (later->second.miss_a_decision ? late_ : due_).push_back(&next);
  }

  // A pod that is yet to be made is known to callers by a pod of its job that exists.
  [[nodiscard]] std::string ExistingPodOf(const std::string& pod) const {
    const auto existing = existing_pod_of_.find(pod);
    return existing != existing_pod_of_.end() ? existing->second : pod;
  }

  void Record(const std::string& pod, const Workload& about, const Allocation& held, Time start, bool has_started) {
    const std::int64_t milli_gpus = MilliGpusIn(held.resources) + MilliGpusOf(held.claims);
    const std::int64_t gpus = held.cards.empty() ? (milli_gpus + kMilli - 1) / kMilli : std::ssize(held.cards);
    if (!target_.id.empty() || gpus == 0) return;
    run_of_[pod] = runs_.size();
    runs_.push_back({ExistingPodOf(pod),
                     about.ns,
                     about.title,
                     about.user,
                     held.node,
                     held.CardIndexes(),
                     gpus,
                     start,
                     {},
                     has_started});
  }

  void RecordEnd(const std::string& pod, Time end) {
    if (run_of_.contains(pod)) runs_[run_of_[pod]].end = end;
  }

  void ExpectEnd(const std::string& pod, const Workload& about, Time started) {
    if (const auto likely = learned_.durations.Likely(about, now_ - started)) {
      RecordEnd(pod, started + likely->length);
      ends_.emplace(started + likely->length,
                    Ending{pod, Mention(settings_, about, target_), likely->samples, false, &about});
    } else if (!about.is_service && of_unknown_length_.emplace(about.ns, about.title).second) {
      if (estimate_.unknown++ == 0) estimate_.first_unknown = Mention(settings_, about, target_);
    }
  }

  void End(const Ending& ending) {
    if (engine_->AllocationOf(ending.pod) == nullptr) return;
    engine_->Release(ending.pod, Engine::Ending::kCutShort);
    RecordEnd(ending.pod, now_);
    if (ending.evicted) return;
    estimate_.after = ending.title;
    estimate_.samples = ending.samples;
    MakeSuccessor(ending.pod, *ending.about);
  }

  // Runs one decision, and returns whether the target workload started.
  bool Decide() {
    const Plan plan = engine_->Decide();
    for (const auto& [pod, allocation] : plan.starts) {
      if (workload_of_[pod]->id == target_.id) estimate_.nodes.push_back(allocation.node);
    }
    for (const auto& [pod, allocation] : plan.starts) {
      const Workload& workload = *workload_of_[pod];
      if (workload.id == target_.id) return true;
      Record(pod, workload, allocation, now_, false);
      const bool is_own = workload.ns == target_.ns && workload.title == target_.title;
      estimate_.ahead += !is_own && ahead_.emplace(workload.ns, workload.title).second ? 1 : 0;
      ExpectEnd(pod, workload, now_);
    }
    for (const Eviction& eviction : plan.evictions) ends_.emplace(now_, Ending{eviction.pod, "", 0, true});
    return false;
  }

  Settings settings_;
  Policy policy_;
  Learned learned_;
  Workload target_;
  std::vector<std::shared_ptr<const Node>> nodes_;
  std::vector<Running> running_;
  std::deque<Workload> waiting_;
  LaterPodsByJob later_;
  std::map<std::string, std::string> existing_pod_of_;
  std::vector<const Workload*> due_;   // To be submitted before the next decision.
  std::vector<const Workload*> late_;  // To be submitted after it.
  std::optional<Engine> engine_;
  Time now_;
  std::multimap<Time, Ending> ends_;
  Lookup<std::string, const Workload*> workload_of_;
  StartEstimate estimate_;
  // By namespace and title, since each pod of a Job that is no gang is a workload.
  std::set<std::pair<std::string, std::string>> of_unknown_length_;
  std::set<std::pair<std::string, std::string>> ahead_;
  std::vector<ExpectedRun> runs_;
  std::map<std::string, size_t> run_of_;
};

}  // namespace

std::function<StartEstimate()> PrepareEstimate(const ClusterState& cluster, const PendingWorkload& pending,
                                               LaterPodsByJob later) {
  return [simulation = std::make_shared<ForwardSimulation>(cluster, &pending, std::move(later))] {
    return simulation->Run();
  };
}

std::function<Forecast()> PrepareForecast(const ClusterState& cluster, LaterPodsByJob later) {
  return [simulation = std::make_shared<ForwardSimulation>(cluster, nullptr, std::move(later))] {
    return simulation->RunAll();
  };
}

}  // namespace berth::engine
