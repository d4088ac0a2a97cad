// One team tries every ordinary way to get more than its quota. The others' jobs within quota must still start in time.
#include <random>

#include "unit/scenario.h"
#include "unit/seeds.h"

namespace berth::testing {
namespace {

using namespace std::chrono_literals;

class GreedyWorld {
 public:
  explicit GreedyWorld(unsigned seed) : random_(seed), nodes_(Pick(1, 3)) {
    for (int i = 0; i < nodes_; ++i) scenario_.engine.SetNode(Server("n" + std::to_string(i), 8));
    const int quota = Pick(1, 3) * nodes_;
    for (const char* team : {"b", "c"}) scenario_.Team(team, unused_[team] = quota);
    ClusterQueue& greedy = scenario_.Team("greedy", 8 * nodes_ - 2 * quota);
    greedy.preemption.within_queue = static_cast<Victims>(Pick(0, 2));
    greedy.preemption.while_borrowing = Pick(0, 1) == 0;
    scenario_.engine.SetPolicy(scenario_.policy);
  }

  void Play() {
    for (int round = 0; round < 40 && !::testing::Test::HasFailure(); ++round) {
      for (int i = Pick(0, 9) == 0 ? 50 : Pick(0, 3); i > 0; --i) SubmitGreedy();
      if (Pick(0, 4) == 0) DeleteOwnJob();
      Decide();
      RunFor(Seconds(Pick(0, 400)));
      SubmitHonest(Pick(0, 1) == 0 ? "b" : "c");
      Decide();
    }
    RunFor(1h);
  }

  int kills = 0;
  int overridden_budgets = 0;

 private:
  struct Task {
    Workload workload;
    int honest_gpus = 0;
    bool is_shielded = false;
    std::map<std::string, Allocation> pods;
    Time end = kFarFuture;
  };

  int Pick(int least, int most) { return least + static_cast<int>(random_() % (most - least + 1)); }
  Task& TaskOf(const std::string& pod) { return tasks_.at(pod.substr(0, pod.find('-'))); }

  void Submit(Task task) {
    task.workload.arrival = arrivals_;
    task.workload.since = scenario_.now;
    scenario_.engine.Submit(task.workload);
    tasks_[task.workload.id] = task;
  }

  // Its pods never end, and ignore SIGTERM.
  void SubmitGreedy() {
    Job job("g" + std::to_string(++arrivals_));
    job.Gpus(1 << Pick(0, 2)).Pods(Pick(0, 3) == 0 ? 2 : 1).Priority(Pick(0, 1) * 2'000'000'000);
    Task task{job.Queue(Pick(0, 1) == 0 ? "greedy" : "").workload(), 0, Pick(0, 1) == 0};
    task.workload.grace = Pick(0, 1) == 0 ? 30s : Duration(720h);
    Submit(task);
  }

  void DeleteOwnJob() {
    const auto runs = [](const auto& entry) { return entry.second.honest_gpus == 0 && !entry.second.pods.empty(); };
    const auto found = std::ranges::find_if(tasks_, runs);
    if (found == tasks_.end()) return;
    Task& task = found->second;
    task.end = std::min(task.end, scenario_.now + task.workload.grace);
    for (const auto& [pod, allocation] : task.pods)
      scenario_.engine.Adopt({.id = pod, .of = task.workload, .leaving = true, .allocation = allocation});
  }

  // On several nodes it is a gang of single cards, since work within its own quota may leave no node whole.
  void SubmitHonest(const std::string& team) {
    if (unused_[team] == 0) return;
    const int gpus = Pick(1, unused_[team]);
    unused_[team] -= gpus;
    Job job("h" + std::to_string(++arrivals_));
    Submit({job.Queue(team).Gpus(nodes_ == 1 ? gpus : 1).Pods(nodes_ == 1 ? 1 : gpus).workload(), gpus});
  }

  void Decide() {
    const engine::Plan plan = scenario_.engine.Decide(engine::Engine::Waits::kLeaveOut);
    for (const auto& [pod, allocation] : plan.starts) {
      Task& task = TaskOf(pod);
      task.pods[pod] = allocation;
      if (task.honest_gpus > 0) task.end = scenario_.now + Seconds(Pick(60, 3000));
      if (task.is_shielded) scenario_.engine.SetDisruptionBudgets(pod, {"allows-none"});
    }
    for (const engine::Eviction& eviction : plan.evictions) {
      Task& task = TaskOf(eviction.pod);
      EXPECT_EQ(task.honest_gpus, 0) << eviction.pod << ": " << eviction.message;
      task.end = std::min(task.end, scenario_.now + task.workload.grace);
      overridden_budgets += eviction.overrides_budgets ? 1 : 0;
    }
    for (const std::string& pod : plan.kills) TaskOf(pod).end = std::min(TaskOf(pod).end, scenario_.now + 2s);
    kills += static_cast<int>(plan.kills.size());
  }

  void End(const std::string& id) {
    Task task = tasks_.extract(id).mapped();
    for (const auto& [pod, allocation] : std::exchange(task.pods, {})) scenario_.engine.Release(pod);
    task.end = kFarFuture;
    if (task.honest_gpus > 0) unused_[task.workload.queue] += task.honest_gpus;
    if (task.honest_gpus == 0) Submit(task);
  }

  void RunFor(Duration length) {
    const Time until = scenario_.now + length;
    while (!::testing::Test::HasFailure()) {
      Time next = std::min(scenario_.engine.next_wake(), until);
      for (const auto& [id, task] : tasks_) next = std::min(next, task.end);
      scenario_.Pass(std::max(next - scenario_.now, Duration(0)));
      for (const std::string& id : KeysOf(tasks_)) {
        const Task& task = tasks_.at(id);
        if (task.honest_gpus > 0 && task.pods.empty()) {
          EXPECT_LE(scenario_.now - task.workload.since, Settings().reclaim_within)
              << id << ": " << scenario_.engine.Explain(id).value_or(Wait{}).message;
        }
        if (task.end <= scenario_.now) End(id);
      }
      Decide();
      if (next >= until) break;
    }
  }

  std::mt19937 random_;
  int nodes_;
  Scenario scenario_{std::initializer_list<Node>{}};
  std::map<std::string, int> unused_;  // By team: its quota, less what it runs or has waiting.
  std::map<std::string, Task> tasks_;
  int arrivals_ = 0;
};

TEST(GreedyTeam, KeepsNoCardsForAJobWhoseQuotaIsReservedForAnother) { GreedyWorld(6082).Play(); }

TEST(GreedyTeam, DelaysNoJobWithinQuotaPastTheStatedTime) {
  int kills = 0;
  int overridden_budgets = 0;
  for (const unsigned seed : Seeds(100)) {
    SCOPED_TRACE("BERTH_SEED=" + std::to_string(seed));
    GreedyWorld world(seed);
    world.Play();
    if (HasFailure()) return;
    kills += world.kills;
    overridden_budgets += world.overridden_budgets;
  }
  EXPECT_GT(kills, 0);
  EXPECT_GT(overridden_budgets, 0);
}

}  // namespace
}  // namespace berth::testing
