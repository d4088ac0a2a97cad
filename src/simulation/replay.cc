#include "simulation/replay.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "simulation/fair_shares.h"

namespace berth::simulation {
namespace {

constexpr size_t kSampledJobs = 2000;
constexpr std::int64_t kMaxFreshStarts = 100;

Settings WithoutRecovery(Settings settings) {
  settings.nodes_recover = false;
  return settings;
}

class Replayer {
 public:
  Replayer(const Scenario& scenario, const Trace& trace, const ReplayOptions& options)
      : trace_(trace),
        options_(options),
        adapter_(scenario, trace),
        node_groups_(scenario.groups, WithoutRecovery(scenario.settings)),
        shares_(scenario.policy, static_cast<double>(scenario.milli_gpus()) / kMilli),
        order_(trace.jobs.size()),
        jobs_(trace.jobs.size()) {
    scenario.SetUp(engine_);
    std::iota(order_.begin(), order_.end(), 0);
    std::ranges::stable_sort(order_, {}, [&](size_t job) { return trace.jobs[job].about.since; });
    result_.fates.resize(trace.jobs.size());
  }

  ReplayResult Run() && {
    const std::string last_refusal = TrimHopeless();
    // Stop once no job is running and nothing more will happen: any job still pending would wait forever.
    now_ = arrived_ == order_.size() ? now_ : NextArrival();
    while (arrived_ < order_.size() || !ends_.empty() || IsWorthWaiting()) {
      now_ = std::max(now_, std::min({NextArrival(), ends_.empty() ? kFarFuture : ends_.begin()->first,
                                      engine_.next_wake(), node_groups_.next_wake()}));
      if (waiting_ > 0)
        result_.unfair_gpu_seconds += shares_.CountShortfall() * SecondsIn(now_ - result_.steps.back().time);
      engine_.SetTime(now_);
      while (!ends_.empty() && ends_.begin()->first <= now_) End(ends_.extract(ends_.begin()).value().second);
      const size_t first_new = arrived_;
      while (NextArrival() <= now_) Arrive(order_[arrived_++]);
      do {
        Decide();
      } while (DropHopeless(first_new));
      for (size_t i = first_new; options_.estimates && i < arrived_; ++i) Estimate(order_[i]);
      result_.steps.push_back({now_, allocated_milli_, waiting_});
    }
    for (const size_t job : order_) {
      if (const auto wait = jobs_[job].waits ? engine_.Explain(std::to_string(job)) : std::nullopt) Drop(job, *wait);
    }
    if (result_.first_refusal.empty()) result_.first_refusal = last_refusal;
    result_.bills = node_groups_.Close();
    return std::move(result_);
  }

 private:
  struct State {
    std::int64_t arrival = 0;
    Duration left{};
    Time since;  // When the job last began waiting or running.
    Time end;
    std::int64_t fresh_starts = 0;  // Runs in a row that saved nothing.
    bool waits = false;
    bool evicted = false;
    std::int64_t milli_gpus = 0;
    Strings pods;
    std::string queue;  // A ClusterQueue, or empty.
    std::int64_t wanted_milli = 0;
  };

  // Takes the jobs that can never start off both ends of the trace, since they would stretch the run. Returns the
  // refusal of the earliest of those at its end.
  std::string TrimHopeless() {
    const auto refusal = [&](size_t job) {
      const auto wait = engine_.WhyHopeless(WorkloadOf(job));
      return wait ? DescribeRefusal(job, *wait) : "";
    };
    std::string last;
    for (; arrived_ < order_.size(); ++arrived_) {
      const std::string why = refusal(order_[arrived_]);
      if (why.empty()) break;
      if (result_.first_refusal.empty()) result_.first_refusal = why;
    }
    for (; arrived_ < order_.size(); order_.pop_back()) {
      std::string why = refusal(order_.back());
      if (why.empty()) break;
      last = std::move(why);
    }
    return last;
  }

  [[nodiscard]] std::string DescribeRefusal(size_t job, const Wait& wait) const {
    return fmt::format("job {} ({}): {}", Quoted(trace_.jobs[job].about.id), ReasonName(wait.reason), wait.message);
  }

  [[nodiscard]] std::optional<Duration> CheckpointPeriodOf(size_t job) const {
    const std::optional<Duration>& own = trace_.jobs[job].about.checkpoint_every;
    return own ? own : options_.checkpoint_every;
  }

  Workload WorkloadOf(size_t job) {
    Workload workload = adapter_.WorkloadOf(job);
    workload.checkpoint_every = CheckpointPeriodOf(job);
    workload.may_move = workload.checkpoint_every.has_value();
    for (PodSet& set : workload.pod_sets) {
      if (options_.preemptible) set.demand.rules.tolerations.push_back({kPreemptibleLabel, true});
    }
    result_.fates[job].gang = workload.pod_sets.size() > 1 || workload.pod_sets.front().pods.size() > 1;
    return workload;
  }

  // Whether to keep waiting for node groups to scale. The wait is limited, since a job that the cloud's stock can never
  // fit would have nodes bought and released forever.
  [[nodiscard]] bool IsWorthWaiting() const {
    constexpr Duration kPatience = std::chrono::hours(24);
    return node_groups_.next_wake() <= last_end_ + kPatience && (waiting_ > 0 || node_groups_.is_settling());
  }

  [[nodiscard]] Time NextArrival() const {
    return arrived_ < order_.size() ? trace_.jobs[order_[arrived_]].about.since : kFarFuture;
  }

  void Arrive(size_t job) {
    last_end_ = now_;
    const TraceJob& listed = trace_.jobs[job];
    jobs_[job].arrival = static_cast<std::int64_t>(arrived_);
    jobs_[job].left =
        listed.about.limit > Duration(0) ? std::min(listed.duration, listed.about.limit) : listed.duration;

    Submit(job);
    const ClusterQueue* queue = engine_.QueueOf(std::to_string(job));
    if (queue == nullptr) return;
    State& state = jobs_[job];
    const Share& share = listed.demand.share;
    state.queue = queue->name;
    state.wanted_milli = listed.demand.cards * listed.pods * (share.fraction.value > 0 ? share.fraction.value : kMilli);
    shares_.AddWanted(state.queue, state.wanted_milli);
    result_.fates[job].within_quota = shares_.IsWithinQuota(state.queue);
  }

  void Submit(size_t job) {
    State& state = jobs_[job];
    Workload workload = WorkloadOf(job);
    workload.arrival = state.arrival;
    workload.since = state.since = now_;
    if (options_.durations_as_limits) {
      workload.limit = std::max(state.left, Duration(1));
      workload.is_service = false;
    }
    state.waits = true;
    ++waiting_;
    engine_.Submit(std::move(workload));
  }

  void Decide() {
    const auto began = std::chrono::steady_clock::now();
    engine::Plan plan = node_groups_.Decide(now_);
    result_.slowest_decision = std::max(result_.slowest_decision, std::chrono::steady_clock::now() - began);
    for (auto& [pod, allocation] : plan.starts) {
      const size_t job = TraceAdapter::JobOf(pod);
      State& state = jobs_[job];
      if (std::exchange(state.waits, false)) Start(job);
      const std::int64_t milli = MilliGpusOf(trace_.jobs[job].demand, allocation, engine_.fleet());
      state.milli_gpus += milli;
      allocated_milli_ += milli;
      state.pods.push_back(std::move(pod));
    }
    for (const engine::Eviction& eviction : plan.evictions) {
      const size_t job = TraceAdapter::JobOf(eviction.workload);
      State& state = jobs_[job];
      if (state.evicted || state.end <= now_ + options_.grace) continue;  // It finishes within its grace period.
      state.evicted = true;
      ends_.erase({state.end, job});
      ends_.emplace(state.end = now_ + options_.grace, job);
      ++result_.evictions[eviction.reason];
      ++result_.fates[job].evictions;
    }
  }

  void Start(size_t job) {
    State& state = jobs_[job];
    JobOutcome& fate = result_.fates[job];
    --waiting_;
    shares_.AddHeld(state.queue, state.wanted_milli);
    fate.waited += now_ - std::exchange(state.since, now_);
    fate.first_start = fate.first_start.value_or(now_);
    ends_.emplace(state.end = now_ + state.left, job);
  }

  void End(size_t job) {
    constexpr std::int64_t kJobsPerReport = 256;
    last_end_ = now_;
    State& state = jobs_[job];
    const bool evicted = std::exchange(state.evicted, false);
    for (const std::string& pod : std::exchange(state.pods, {}))
      engine_.Release(pod, evicted ? engine::Engine::Ending::kCutShort : engine::Engine::Ending::kEndedOnItsOwn);
    const double gpus = static_cast<double>(state.milli_gpus) / kMilli;
    const Duration run = now_ - state.since;
    shares_.AddHeld(state.queue, -state.wanted_milli);
    allocated_milli_ -= std::exchange(state.milli_gpus, 0);
    result_.fates[job].gpu_seconds += gpus * SecondsIn(run);
    if (!evicted) {
      shares_.AddWanted(state.queue, -state.wanted_milli);
      result_.fates[job].finished = true;
      if (++finished_ % kJobsPerReport == 0 && options_.progress) options_.progress(finished_);
      return;
    }
    const Duration lost = UnsavedPartOf(run, CheckpointPeriodOf(job));
    state.left -= run - lost;
    state.fresh_starts = lost == run ? state.fresh_starts + 1 : 0;
    result_.fates[job].lost_gpu_seconds += gpus * SecondsIn(lost);
    Submit(job);
    if (options_.preemptible && state.fresh_starts == kMaxFreshStarts)
      Drop(job, {Reason::kNeverFits,
                 fmt::format("it was interrupted {} times, and began anew each time; try --resume", kMaxFreshStarts)});
  }

  // Drops the newly arrived jobs that can never start, and returns whether there were any.
  bool DropHopeless(size_t first_new) {
    bool any = false;
    for (size_t i = first_new; i < arrived_; ++i) {
      const size_t job = order_[i];
      const auto wait = jobs_[job].waits ? engine_.Explain(std::to_string(job)) : std::nullopt;
      if (!wait || wait->reason > Reason::kNeverFits || wait->reason == Reason::kPreempting) continue;
      Drop(job, *wait);
      any = true;
    }
    return any;
  }

  void Drop(size_t job, const Wait& wait) {
    engine_.Withdraw(std::to_string(job));
    jobs_[job].waits = false;
    shares_.AddWanted(jobs_[job].queue, -jobs_[job].wanted_milli);
    --waiting_;
    if (result_.first_refusal.empty()) result_.first_refusal = DescribeRefusal(job, wait);
  }

  void Estimate(size_t job) {
    const auto step = static_cast<std::int64_t>((jobs_.size() + kSampledJobs - 1) / kSampledJobs);
    if (!jobs_[job].waits || jobs_[job].arrival % step != 0) return;
    result_.fates[job].asked = true;
    result_.fates[job].estimate = engine_.EstimateStart(std::to_string(job)).value_or(engine::StartEstimate{}).start;
  }

  const Trace& trace_;
  const ReplayOptions& options_;
  TraceAdapter adapter_;
  SimulatedNodeGroups node_groups_;
  engine::Engine& engine_ = node_groups_.engine();
  FairShares shares_;
  std::vector<size_t> order_;  // Job indexes, in order of arrival.
  std::vector<State> jobs_;
  std::set<std::pair<Time, size_t>> ends_;
  Time now_;
  Time last_end_;  // When a job last ended or arrived.
  size_t arrived_ = 0;
  std::int64_t waiting_ = 0;
  std::int64_t finished_ = 0;
  std::int64_t allocated_milli_ = 0;
  ReplayResult result_;
};

}  // namespace

ReplayResult Replay(const Scenario& scenario, const Trace& trace, const ReplayOptions& options) {
  return Replayer(scenario, trace, options).Run();
}

}  // namespace berth::simulation
