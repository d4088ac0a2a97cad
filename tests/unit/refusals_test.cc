// Skipping the requests that a refusal covers must lose no start and no eviction. Jobs of different users are never
// compared, so the same jobs, each with a user of its own, show what to expect.
#include <random>

#include "unit/scenario.h"
#include "unit/seeds.h"

namespace berth::testing {
namespace {

using namespace std::chrono_literals;

class UnlikeJobs {
 public:
  UnlikeJobs(unsigned seed, Strings teams, const Settings& settings)
      : scenario({Server("a", 8), Server("b", 8)}, settings), random_(seed), teams_(std::move(teams)) {
    const bool fair = Pick(0, 1) == 0;
    for (const std::string& name : teams_) {
      ClusterQueue& queue = scenario.Team(name, 16 / static_cast<int>(teams_.size()));
      queue.preemption.within_queue = static_cast<Victims>(Pick(0, 1));
      if (fair) queue.membership.weight_milli = kMilli;
    }
    scenario.Decide();
  }

  // One job arrives, and one may end. Returns what was decided.
  std::string Step(bool own_user) {
    Job job("j" + std::to_string(++arrivals_));
    job.Gpus(1 << Pick(0, 2)).Cpus(Pick(1, most_cpus_)).Priority(Pick(0, 1)).Queue(teams_[random_() % teams_.size()]);
    if (Pick(0, 3) == 0) job.Gpus(1).GpuMilli(100 * Pick(1, 9));
    if (Pick(0, 1) == 0) job.Limit(10min * Pick(1, 30));
    Workload& workload = waiting_[job.workload().id] = job.workload();
    workload.arrival = arrivals_;
    workload.similarity_key = workload.id;  // So that no two share an equivalence class.
    workload.since = scenario.now;
    workload.user = own_user ? workload.id : "";
    scenario.engine.Submit(workload);
    scenario.Pass(3min);
    if (!running_.empty() && Pick(0, 2) == 0) scenario.engine.Release(running_[random_() % running_.size()]);
    return Settle();
  }

  std::string DecideAgain(bool own_users) {
    for (auto& [id, workload] : waiting_) {
      workload.user = own_users ? id : "";
      scenario.engine.Submit(workload);
    }
    return Settle();
  }

  Scenario scenario;

 private:
  int Pick(int least, int most) { return least + static_cast<int>(random_() % (most - least + 1)); }

  std::string Settle() {
    std::string story;
    for (bool goes_on = true; goes_on;) {
      const engine::Plan plan = scenario.engine.Decide();
      for (const auto& [pod, allocation] : plan.starts) {
        story += running_.emplace_back(pod) + "=" + Fate(plan, pod) + " ";
        waiting_.erase(pod);
      }
      story += Evicted(plan);
      for (const engine::Eviction& eviction : plan.evictions) scenario.engine.Release(eviction.pod);
      goes_on = !plan.evictions.empty() || scenario.engine.next_wake() <= scenario.now;
    }
    std::erase_if(running_, [&](const std::string& pod) { return scenario.engine.AllocationOf(pod) == nullptr; });
    return story;
  }

  std::mt19937 random_;
  Strings teams_;
  int most_cpus_ = Pick(0, 1) == 0 ? 4 : 40;
  int arrivals_ = 0;
  std::map<std::string, Workload> waiting_;
  Strings running_;
};

TEST(RefusalProperties, InOneQueueNoDecisionChangesAndWorkIsSaved) {
  for (const unsigned seed : Seeds(20)) {
    UnlikeJobs alike(seed, {"p"}, {});
    UnlikeJobs apart(seed, {"p"}, {});
    for (int i = 0; i < 150; ++i) ASSERT_EQ(alike.Step(false), apart.Step(true)) << "BERTH_SEED=" << seed;
    EXPECT_LT(alike.scenario.engine.work(), apart.scenario.engine.work());
  }
}

// Between queues, a job that is tried in vain can change whose turn it is.
TEST(RefusalProperties, BetweenQueuesNoJobIsLeftWaitingThatCouldStart) {
  for (const unsigned seed : Seeds(20)) {
    UnlikeJobs jobs(seed, {"p", "q"}, {.reserve_after = std::nullopt, .patience = 0});
    for (int i = 0; i < 100; ++i) {
      jobs.Step(false);
      jobs.scenario.engine.SetPolicy(jobs.scenario.policy);
      jobs.DecideAgain(false);
      ASSERT_EQ(jobs.DecideAgain(true), "") << "BERTH_SEED=" << seed;
      jobs.DecideAgain(false);
    }
  }
}

}  // namespace
}  // namespace berth::testing
