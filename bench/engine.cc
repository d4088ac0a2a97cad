// The engine's speed on one core, with quota, links and reasons. usage: engine_bench FOLDER [PART...]
//
// FOLDER has Alibaba's openb_node_list_gpu_node.csv and openb_pod_list_default.csv. The parts are fill, backlog and
// distinct; each runs in a process of its own, so that its memory is its own.
#include "engine/engine.h"

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <random>

#include "base/file.h"
#include "model/feature_discovery.h"
#include "model/gpu_model.h"
#include "simulation/trace.h"

namespace berth {
namespace {

using Stopwatch = std::chrono::steady_clock;
double MicrosecondsSince(Stopwatch::time_point start) {
  return std::chrono::duration<double, std::micro>(Stopwatch::now() - start).count();
}

struct Openb {
  std::vector<Node> nodes;
  std::vector<simulation::TraceJob> pods;
};

Result<Openb> ReadOpenb(const std::string& folder) {
  Findings findings;
  const std::string nodes = BERTH_TRY(ReadFile(folder + "/openb_node_list_gpu_node.csv"));
  const std::string pods = BERTH_TRY(ReadFile(folder + "/openb_pod_list_default.csv"));
  Openb openb{simulation::ReadTraceNodes({"nodes", nodes}, findings),
              simulation::ReadTrace({"pods", pods}, simulation::Times::kIgnored, findings).jobs};
  if (findings.has_error()) return Fail("{}", findings.first_error());
  return openb;
}

// Teams in cohorts of eight under one root. Each owns an equal part of the GPUs, borrows the rest, takes its own back,
// and evicts its own lower priorities.
Policy Teams(int count, std::int64_t gpus, bool fair) {
  Policy policy{.flavors = {{"any", {}}}};
  for (int i = 0; i < count; ++i) {
    const std::string name = fmt::format("team-{}", i);
    const std::string cohort = fmt::format("division-{}", i / 8);
    policy.cohorts[cohort].membership = {"all", fair ? std::optional(kMilli) : std::nullopt};
    policy.local_queues["default"][name] = {name};
    policy.cluster_queues[name] = {
        name,
        {{{kGpu, kCpu}, {{"any", {{kGpu, gpus * kMilli / count}, {kCpu, gpus * 32 * kMilli / count}}}}}},
        Selector{},
        {cohort},
        {Victims::kLowerPriority, Victims::kAny}};
  }
  return policy;
}

// The trace has no links. Its V100s get their cube mesh, its other cards two sockets of PCIe.
void AddNodes(engine::Engine& engine, const std::vector<Node>& nodes, int copies) {
  for (int copy = 0; copy < copies; ++copy) {
    for (Node node : nodes) {
      node.name += fmt::format("-{}", copy);
      const bool v100 = node.labels["nvidia.com/gpu.product"].starts_with("V100");
      node.gpu_topology = UsualGpuTopology(*FindGpuModel(v100 ? "V100" : "T4"), static_cast<int>(node.cards.size()));
      engine.SetNode(std::move(node));
    }
  }
}

// Offers 130% of the GPUs, one pod at a time. A pod that does not start gets its reason in words, and is withdrawn.
// Gives the microseconds for each.
double Fill(const Openb& openb, int scale, unsigned seed) {
  constexpr int kTeams = 16;
  std::int64_t gpus = 0;
  for (const Node& node : openb.nodes) gpus += scale * std::ssize(node.cards);
  engine::Engine engine;
  AddNodes(engine, openb.nodes, scale);
  Policy policy = Teams(kTeams, gpus, false);
  for (auto& [name, queue] : policy.cluster_queues) queue.preemption = {};
  engine.SetPolicy(std::move(policy));
  std::mt19937 random(seed);
  std::vector<Workload> pods;
  for (std::int64_t offered = 0; offered < gpus * 1300;) {
    const Demand& demand = openb.pods[random() % openb.pods.size()].demand;
    const std::string id = std::to_string(pods.size());
    offered += demand.cards * (demand.share.whole() ? kMilli : demand.share.fraction.value);
    pods.push_back({.id = id,
                    .title = id,
                    .ns = "default",
                    .queue = fmt::format("team-{}", random() % kTeams),
                    .arrival = std::ssize(pods),
                    .pod_sets = {{demand, {id}}}});
  }
  const auto start = Stopwatch::now();
  for (Workload& pod : pods) {
    const std::string id = pod.id;
    engine.Submit(std::move(pod));
    if (engine.Decide().starts.empty() && engine.Explain(id)) engine.Withdraw(id);
  }
  return MicrosecondsSince(start) / static_cast<double>(pods.size());
}

double Quantile(std::vector<double> samples, double part) {
  std::ranges::sort(samples);
  return samples[static_cast<size_t>(part * static_cast<double>(samples.size() - 1))];
}

void MeasureFill(const Openb& openb) {
  constexpr unsigned kRounds = 7;
  std::vector<double> plain;
  std::vector<double> tenfold;
  for (unsigned round = 0; round < kRounds; ++round) {
    plain.push_back(Fill(openb, 1, round));
    tenfold.push_back(Fill(openb, 10, round));
  }
  const double small = Quantile(plain, 0.5);
  const double large = Quantile(tenfold, 0.5);
  fmt::print("openb, {} nodes: {:.1f} us a decision, {:.0f} a second\n", openb.nodes.size(), small, 1e6 / small);
  fmt::print("ten times the nodes and pods: {:.1f} us a decision, ratio {:.2f}\n", large, large / small);
}

// A full fleet of 100,000 GPUs under 64 teams with fair sharing, preemption and reservations, and 200,000 waiting jobs.
class Backlog {
 public:
  // A kind is a team, a priority, a similar workloads and a request from the trace; one kind in fifty is a gang. With
  // `distinct`, there are ten times as many kinds, and each asks for its own amount of memory.
  Backlog(const Openb& openb, bool distinct) {
    constexpr int kNodes = 12'500;
    constexpr int kTeams = 64;
    const size_t kinds = distinct ? 50'000 : 5000;
    const GpuModel& model = *FindGpuModel("H100-80GB");
    for (int i = 0; i < kNodes; ++i) {
      Node node{.name = fmt::format("node-{}", i),
                .allocatable = {{kCpu, 128 * kMilli}, {kMemory, Mebibytes(1 << 20).value}},
                .gpu_topology = UsualGpuTopology(model, 8)};
      for (int card = 0; card < 8; ++card)
        node.cards.push_back({.uuid = std::to_string(card), .memory = Mebibytes(model.memory_mib)});
      Advertise(node);
      engine_.SetNode(std::move(node));
    }
    engine_.SetPolicy(Teams(kTeams, kNodes * 8L, true));
    while (kinds_.size() < kinds) {
      Demand demand = openb.pods[random_() % openb.pods.size()].demand;
      if (demand.cards == 0) continue;
      if (distinct) demand.resources[kMemory] += std::ssize(kinds_);
      kinds_.push_back({.ns = "default",
                        .queue = fmt::format("team-{}", random_() % kTeams),
                        .priority = static_cast<int>(random_() % kPriorities),
                        .similarity_key = std::to_string(kinds_.size()),
                        .pod_sets = {{demand, Strings(random_() % 50 == 0 ? 4 : 1)}}});
    }
  }

  void Measure(std::string_view title, int ends) {
    constexpr std::int64_t kWaiting = 200'000;
    const auto setting_up = Stopwatch::now();
    while (evictions_ == 0 && waiting_ == 0) {
      for (int i = 0; i < kWaiting / 200; ++i) Submit(kPriorities);
      Settle();
    }
    while (waiting_ < kWaiting) Submit(1);  // Jobs of higher priority do not pile up.
    Settle();
    const double set_up = MicrosecondsSince(setting_up);
    now_ += std::chrono::hours(1);
    longest_decision_ = 0;
    std::vector<double> times;
    std::vector<double> others;
    for (int i = 0; i < ends; ++i) {
      engine_.SetTime(now_ += Duration(100));
      while (waiting_ < kWaiting) Submit(kPriorities);
      const auto arriving = Stopwatch::now();
      Settle();
      others.push_back(MicrosecondsSince(arriving) / 1000);
      const std::string job = TakeRunningJob();
      const auto start = Stopwatch::now();
      const engine::Plan plan = AnswerEnd(job);
      times.push_back(MicrosecondsSince(start) / 1000);
      Follow(plan);
    }
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    const auto spread = [](const std::vector<double>& of) {
      return fmt::format("{:.2f} ms at the median, {:.2f} at p99, {:.1f} at most", Quantile(of, 0.5),
                         Quantile(of, 0.99), Quantile(of, 1));
    };
    fmt::print("{}\n  a job's end ({} of them): {}\n  all else between two ends: {}\n", title, ends, spread(times),
               spread(others));
    fmt::print("  the longest single decision: {:.1f} ms\n", longest_decision_ / 1000);
    fmt::print("  {} MB at the peak; {} pods running, {} evicted; {:.1f} s to fill\n",
               usage.ru_maxrss * 1024 / 1'000'000, engine_.running_pods(), evictions_, set_up / 1e6);
  }

 private:
  static constexpr int kPriorities = 3;

  void Submit(int below_priority) {
    Workload job = kinds_[random_() % kinds_.size()];
    while (job.priority >= below_priority) job = kinds_[random_() % kinds_.size()];
    job.arrival = ++arrivals_;
    job.id = job.title = std::to_string(job.arrival);
    job.since = now_;
    Strings& pods = job.pod_sets.front().pods;
    for (size_t i = 0; i < pods.size(); ++i) pods[i] = fmt::format("{}-{}", job.id, i);

    engine_.Submit(std::move(job));
    ++waiting_;
  }

  void Release(const std::string& job, engine::Engine::Ending ending) {
    for (int i = 0; engine_.AllocationOf(fmt::format("{}-{}", job, i)) != nullptr; ++i)
      engine_.Release(fmt::format("{}-{}", job, i), ending);
  }

  [[gnu::noinline]] engine::Plan AnswerEnd(const std::string& job) {  // So that a profile shows it apart.
    Release(job, engine::Engine::Ending::kEndedOnItsOwn);
    return engine_.Decide();
  }

  std::string TakeRunningJob() {
    while (true) {
      std::swap(running_[random_() % running_.size()], running_.back());
      std::string job = std::move(running_.back());
      running_.pop_back();
      if (engine_.AllocationOf(job + "-0") != nullptr) return job;
    }
  }

  // Victims leave at once, and do not come back. Says whether there were any.
  bool Follow(const engine::Plan& plan) {
    for (const auto& [pod, allocation] : plan.starts) {
      if (!pod.ends_with("-0")) continue;
      running_.push_back(pod.substr(0, pod.size() - 2));
      --waiting_;
    }
    for (const engine::Eviction& eviction : plan.evictions)
      Release(eviction.workload, engine::Engine::Ending::kCutShort);
    evictions_ += std::ssize(plan.evictions);
    return !plan.evictions.empty();
  }

  void Settle() {
    for (bool goes_on = true; goes_on;) {
      const auto start = Stopwatch::now();
      const engine::Plan plan = engine_.Decide();
      longest_decision_ = std::max(longest_decision_, MicrosecondsSince(start));
      goes_on = Follow(plan) || engine_.next_wake() <= now_;
    }
  }

  std::mt19937 random_{1};  // NOLINT(cert-msc32-c,cert-msc51-cpp): every run is to do the same work.
  engine::Engine engine_;
  Time now_;
  std::vector<Workload> kinds_;
  Strings running_;
  std::int64_t arrivals_ = 0;
  std::int64_t waiting_ = 0;
  std::int64_t evictions_ = 0;
  double longest_decision_ = 0;
};

int Main(const Strings& words) {
  const auto openb =
      words.empty() ? Fail("usage: engine_bench FOLDER [fill] [backlog] [distinct]") : ReadOpenb(words.front());
  if (!openb) {
    fmt::print(stderr, "{}\n", openb.error().message);
    return 1;
  }
  for (const std::string& part :
       words.size() > 1 ? Strings(words.begin() + 1, words.end()) : Strings{"fill", "backlog", "distinct"}) {
    if (int status = 0; fork() > 0) {
      if (wait(&status) < 0 || status != 0) return 1;
      continue;
    }
    if (part == "fill") MeasureFill(*openb);
    if (part == "backlog") Backlog(*openb, false).Measure("12,500 nodes, 200,000 waiting jobs of 5,000 kinds", 2000);
    if (part == "distinct")
      Backlog(*openb, true).Measure("the same of 50,000 kinds, no two with the same request", 200);
    break;
  }
  return 0;
}

}  // namespace
}  // namespace berth

int main(int argc, char** argv) { return berth::Main({argv + 1, argv + argc}); }
