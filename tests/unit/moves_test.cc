#include <random>

#include "unit/scenario.h"
#include "unit/seeds.h"

namespace berth::testing {
namespace {

using namespace std::chrono_literals;

// Two nodes of four cards, with `first` on a and `second` on b.
struct Scattered : Scenario {
  Scattered(std::initializer_list<Job> first, std::initializer_list<Job> second, const Settings& settings = {})
      : Scenario({Server("a", 4)}, settings) {
    Run(first);
    Run({Job("filler").Gpus(1), Job("filler2").Gpus(1), Job("filler3").Gpus(1)});
    for (const char* filler : {"filler", "filler2", "filler3"}) engine.Withdraw(filler);
    engine.SetNode(Server("b", 4));
    Run(second);
    for (const char* filler : {"filler", "filler2", "filler3"}) End(filler);
  }
};

TEST(Moves, TheFewestJobsMoveAndTheirNewPlaceIsHeld) {
  Scattered s({Job("x").Gpus(1).Resumes(), Job("y").Gpus(1).Resumes()}, {Job("pair").Gpus(2).Resumes()});
  const engine::Plan plan = s.Add(Job("large").Gpus(4));
  ASSERT_EQ(Evicted(plan), "pair");
  EXPECT_EQ(plan.evictions[0].message, "it is moved to a, to make room for large");
  EXPECT_THAT(Fate(s.Add(Job("thief").Gpus(1)), "thief"), Waits("Order"));
  const engine::Plan next = s.FinishEvictions(plan);
  EXPECT_EQ(Fate(next, "large"), "b:0,1,2,3");
  EXPECT_THAT(Fate(next, "thief"), Waits("Order", "a job that is being moved"));
  EXPECT_THAT(Fate(s.Run({}), "thief"), Waits("Order"));  // The hold outlasts a change of queues.
  EXPECT_EQ(Fate(s.Add(Job("pair").Gpus(2).Resumes()), "pair"), "a:2,3");
}

TEST(Moves, APlaceIsGivenUpIfNoReplacementComes) {
  Scattered s({Job("x").Gpus(2)}, {Job("pair").Gpus(2).Resumes()});
  s.FinishEvictions(s.Add(Job("large").Gpus(4)));
  s.Add(Job("next").Gpus(2));
  s.Pass(s.engine.next_wake() - s.now);
  EXPECT_EQ(Fate(s.engine.Decide(), "next"), "a:2,3");
  EXPECT_EQ(s.now, Time(2min));
}

TEST(Moves, OnlyWorkThatCanBearItIsMoved) {
  for (const Job& job : {Job("j").Gpus(2), Job("j").Gpus(2).Resumes().Priority(1), Job("j").Gpus(1).Pods(2).Resumes(),
                         Job("j").Gpus(2).Resumes().Rules({.node_name = "b"})}) {
    Scattered s({Job("x").Gpus(2)}, {job});
    EXPECT_THAT(Fate(s.Add(Job("large").Gpus(4)), "large"), Waits("Capacity"));
  }
}

TEST(Moves, ADisruptionBudgetHoldsUntilItAllowsOne) {
  Scattered s({Job("x").Gpus(2)}, {Job("web").Gpus(2).Resumes()});
  s.engine.SetDisruptionBudgets("web", {"pdb"});
  EXPECT_EQ(Evicted(s.Add(Job("large").Gpus(4))), "");
  s.engine.SetAllowedDisruptions("pdb", 1);
  EXPECT_EQ(Evicted(s.engine.Decide()), "web");
}

TEST(Moves, AJobIsMovedJustAfterItsCheckpoint) {
  Scattered s({Job("x").Gpus(2)}, {Job("saver").Gpus(2).Saves(1h)});
  s.Pass(50min);
  EXPECT_EQ(Evicted(s.Add(Job("large").Gpus(4))), "");
  s.Pass(s.engine.next_wake() - s.now);
  EXPECT_EQ(Evicted(s.engine.Decide()), "saver");
  EXPECT_EQ(s.now, Time(1h));
}

TEST(Moves, AJobIsMovedRatherThanAnotherEvicted) {
  Scattered s({Job("x").Gpus(2)}, {Job("pair").Gpus(2).Resumes()});
  const engine::Plan plan = s.Add(Job("urgent").Gpus(4).Priority(1));
  EXPECT_THAT(plan.evictions, ::testing::ElementsAre(::testing::Field(&engine::Eviction::reason, kMoved)));
}

TEST(Moves, NothingMovesWhileSmallJobsCanUseTheFreeCards) {
  Scattered s({Job("x").Gpus(2)}, {Job("pair").Gpus(2).Resumes()});
  const engine::Plan plan = s.Run({Job("large").Gpus(4), Job("small").Gpus(2)});
  EXPECT_EQ(Evicted(plan), "");
  EXPECT_THAT(Fate(plan, "small"), Starts());
}

TEST(Moves, SharesAreGatheredOnOneCard) {
  Scenario s{Server("a", 2)};
  s.Run({Job("x").GpuMilli(400).Resumes(), Job("filler").GpuMilli(600), Job("y").GpuMilli(400)});
  s.End("filler");
  EXPECT_EQ(Evicted(s.Add(Job("whole").Gpus(1))), "x");
}

// Jobs of all sizes come and go on a few nodes, under two queues that evict nothing.
class MovingWorld {
 public:
  explicit MovingWorld(unsigned seed) : random_(seed), nodes_(Pick(2, 5)) {
    for (int i = 0; i < nodes_; ++i) scenario_.engine.SetNode(Server("n" + std::to_string(i), 8));
    for (const char* team : {"p", "q"}) scenario_.Team(team, 4 * nodes_).preemption = {};
    scenario_.Decide();
  }

  void Play() {
    for (int i = 1; i <= 120 && !::testing::Test::HasFailure(); ++i) {
      RunFor(Seconds(Pick(0, 2400)));
      if (Pick(0, 9) == 0) scenario_.engine.SetPolicy(scenario_.policy);
      Arrive(i);
      if (i % 60 == 0) FreezeAndSettle();
    }
    RunFor(2000h);
    EXPECT_TRUE(tasks_.empty() || ::testing::Test::HasFailure()) << Join(KeysOf(tasks_), " ") << " never finished";
  }

  int moves = 0;

 private:
  struct Task {
    Workload workload;
    Duration left{};
    std::map<std::string, Allocation> pods;
    Time started;
    Time end = kFarFuture;
    std::optional<Time> moved;
    bool is_moving = false;
  };

  int Pick(int least, int most) { return least + static_cast<int>(random_() % (most - least + 1)); }

  void Arrive(int number) {
    Job job("j" + std::to_string(number));
    job.Gpus(std::array{1, 1, 1, 2, 2, 4, 8}[Pick(0, 6)])
        .Pods(Pick(0, 7) == 0 ? 2 : 1)
        .Queue(Pick(0, 1) == 0 ? "p" : "q");
    if (Pick(0, 7) == 0) job.Gpus(1).GpuMilli(250 * Pick(1, 3));
    if (Pick(0, 4) > 0) job.Saves(Pick(0, 3) == 0 ? Duration(20min) : Duration(0));
    Task& task = tasks_[job.workload().id] = {job.workload(), Seconds(Pick(60, 20'000))};
    task.workload.arrival = number;
    task.workload.grace = Seconds(Pick(0, 60));
    Submit(task);
    Decide();
  }

  void Submit(Task& task) {
    task.workload.since = scenario_.now;
    scenario_.engine.Submit(task.workload);
  }

  void Decide() {
    const engine::Plan plan = scenario_.engine.Decide();
    for (const auto& [pod, allocation] : plan.starts) {
      Task& task = tasks_.at(pod.substr(0, pod.find('-')));
      task.pods[pod] = allocation;
      task.is_moving = false;
      task.started = scenario_.now;
      task.end = frozen_ ? kFarFuture : scenario_.now + task.left;
    }
    for (const engine::Eviction& eviction : plan.evictions) {
      Task& task = tasks_.at(eviction.workload);
      EXPECT_TRUE(eviction.reason == kMoved && task.workload.may_move && task.pods.size() == 1) << eviction.pod;
      EXPECT_FALSE(task.moved && scenario_.now < *task.moved + 1h) << eviction.pod << " was moved twice";
      task.moved = scenario_.now;
      task.is_moving = task.end > scenario_.now + task.workload.grace;
      task.end = std::min(task.end, scenario_.now + task.workload.grace);
      ++moves;
    }
    std::map<std::string, std::int64_t> used;
    for (const auto& [id, task] : tasks_) {
      EXPECT_FALSE(task.is_moving && scenario_.now > *task.moved + 1min) << id << " has lost its place";
      const Share& share = task.workload.pod_sets[0].demand.share;
      for (const auto& [pod, allocation] : task.pods) {
        for (const HeldCard& card : allocation.cards)
          EXPECT_LE(used[card.uuid] += share.whole() ? kMilli : share.fraction.value, kMilli) << card.uuid;
      }
    }
  }

  void Stop(Task& task) {
    for (const auto& [pod, allocation] : std::exchange(task.pods, {})) scenario_.engine.Release(pod);
    task.end = kFarFuture;
    if (!task.is_moving) return static_cast<void>(tasks_.erase(std::string(task.workload.id)));
    const Duration run = scenario_.now - task.started;
    task.left = std::max<Duration>(task.left - run + UnsavedPartOf(run, task.workload.checkpoint_every), 1s);
    Submit(task);
  }

  void RunFor(Duration length) {
    const Time until = scenario_.now + length;
    for (int decisions = 0; !::testing::Test::HasFailure(); ++decisions) {
      ASSERT_LT(decisions, 100'000);
      Time next = scenario_.engine.next_wake();
      for (const auto& [id, task] : tasks_) next = std::min(next, task.end);
      if (next > until) break;
      scenario_.Pass(std::max(next - scenario_.now, Duration(0)));
      for (const std::string& id : KeysOf(tasks_)) {
        if (tasks_.at(id).end <= scenario_.now) Stop(tasks_.at(id));
      }
      Decide();
    }
    scenario_.Pass(until - scenario_.now);
  }

  // With nothing arriving and nothing finishing, moves must stop.
  void FreezeAndSettle() {
    frozen_ = true;
    for (auto& [id, task] : tasks_) task.end = task.is_moving ? task.end : kFarFuture;
    RunFor(24h);
    const int settled = moves;
    RunFor(24h);
    EXPECT_EQ(moves, settled) << "moves went on";
    frozen_ = false;
    for (auto& [id, task] : tasks_) task.end = task.pods.empty() ? kFarFuture : scenario_.now + task.left;
  }

  std::mt19937 random_;
  int nodes_;
  Scenario scenario_{};
  std::map<std::string, Task> tasks_;
  bool frozen_ = false;
};

TEST(MoveProperties, MovesStopAndLoseNoJob) {
  const std::vector<unsigned> seeds = Seeds(40);
  size_t moves = 0;
  for (const unsigned seed : seeds) {
    SCOPED_TRACE("BERTH_SEED=" + std::to_string(seed));
    MovingWorld world(seed);
    world.Play();
    if (HasFailure()) return;
    moves += world.moves;
  }
  EXPECT_GT(moves, seeds.size());
}

}  // namespace
}  // namespace berth::testing
