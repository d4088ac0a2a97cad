#include <random>

#include "unit/watched_server.h"

namespace berth::testing {
namespace {

using namespace std::chrono_literals;
using Bill = WatchedServer;

double Sum(const Value& usage, const char* key) {
  double sum = 0;
  for (const Value& row : usage["rows"].items()) sum += FigureIn(row[key]);
  return sum;
}

// The test keeps its own sum, from when the runner was asked to start each pod and when it let it end.
TEST_F(Bill, EqualsAnIndependentSumOverATraceWithRestartsAndDeletions) {
  struct Run {
    int gpus;
    Duration length;
    std::optional<Time> end;
  };
  std::mt19937 random(7);
  std::map<std::string, Run> runs;
  std::map<std::string, double> held;
  std::map<std::string, Time> started;
  runner.on_start = [&](const std::string& uid) { started[uid] = clock.now; };
  monitor.period = 1min;
  Restart();
  Mark("SimulatedNode", "a", "labels", manifest::kPriceLabel, "1.8");
  Mark("SimulatedNode", "a", "labels", manifest::kSimulatedComputeLabel, "25");
  for (int jobs = 0; jobs < 200 || !runs.empty();) {
    Time next = clock.now + Duration(random() % 3'000'000);
    for (auto& [name, run] : runs) {
      if (!run.end && runner.pods.contains(UidOf(Get("Pod", name + "-0")))) run.end = clock.now + run.length;
      next = std::min(next, run.end.value_or(next));
    }
    const bool is_down = random() % 10 == 0;
    if (is_down) {
      clock.now = next;
    } else {
      Pass(next - clock.now);
    }
    const auto ended = std::ranges::find_if(runs, [&](const auto& entry) { return entry.second.end == clock.now; });
    if (ended != runs.end())
      runner.pods.at(UidOf(Get("Pod", ended->first + "-0"))).journal =
          runtime::Journal{.end = {{0, clock.now, "Completed"}}};
    if (is_down) {
      Restart();
    } else {
      Reconcile();
    }
    if (ended != runs.end()) {
      const Time start = started.at(UidOf(Get("Pod", ended->first + "-0")));
      held["job/" + ended->first] = ended->second.gpus * std::chrono::duration<double>(clock.now - start).count();
      store.Remove({"Job", "default", ended->first});
      runs.erase(ended);
      Reconcile();
    } else if (jobs < 200) {
      const std::string name = fmt::format("j{}", jobs++);
      runs[name] = {1 + static_cast<int>(random() % 3), Duration(1000 + (random() % 8'000'000))};
      Start(name, runs[name].gpus);
    }
  }
  Restart();
  const Value usage = Usage("job");
  ASSERT_EQ(usage["rows"].items().size(), 200);
  double total = 0;
  for (const Value& row : usage["rows"].items()) {
    total += held.at(row["name"].text());
    EXPECT_NEAR(FigureIn(row["gpuSecondsHeld"]), held.at(row["name"].text()), 0.01) << row["name"].text();
  }
  EXPECT_GT(clock.now - kStart, 5 * 24h);
  EXPECT_NEAR(Sum(Usage("model"), "gpuSecondsHeld"), total, 0.5);
  EXPECT_NEAR(Sum(usage, "cost"), total / 2000, 0.02);
  EXPECT_NEAR(Sum(usage, "gpuSecondsUsed"), Sum(usage, "gpuSecondsMeasured") / 4, 0.5);
  EXPECT_GT(Sum(usage, "gpuSecondsMeasured"), 0.8 * total);
}

TEST_F(Bill, TimeWithoutAReadingIsHeldAndNeitherUsedNorIdle) {
  Mark("SimulatedNode", "a", "labels", manifest::kPriceLabel, "2");
  Start("train", 2);
  Use("train", "75", "90");
  Pass(1h);
  Use("train", "none", "0");
  Pass(1h);
  EXPECT_EQ(ToJson(Usage("user")["rows"]),
            R"([{"name":"root","gpuSecondsHeld":14400.0,"gpuSecondsUsed":5400.0,"gpuSecondsLost":0.0,)"
            R"("gpuSecondsMeasured":7200.0,)"
            R"("gpuSecondsUnpriced":0.0,"cost":8.0,"idleCost":1.0}])");
  EXPECT_EQ(Sum(Usage("user", 90min), "gpuSecondsHeld"), 2 * 90 * 60);
}

TEST_F(Bill, ANewPriceCountsFromThenOn) {
  Start("train");
  Pass(30min);
  Mark("SimulatedNode", "a", "labels", manifest::kPriceLabel, "4");
  Pass(30min);
  EXPECT_NEAR(Sum(Usage("job"), "cost"), 2, 0.02);
  EXPECT_NEAR(Sum(Usage("job"), "gpuSecondsUnpriced"), 1800, 10);
}

TEST_F(Bill, APriceThatComesBackCountsNoTimeTwice) {
  monitor.period = 1min;
  Restart();
  Start("train");
  for (const char* price : {"1", "2", "1"}) {
    Mark("SimulatedNode", "a", "labels", manifest::kPriceLabel, price);
    Pass(2h);
  }
  Pass(5 * 24h);
  EXPECT_NEAR(Sum(Usage("job"), "gpuSecondsHeld"), 126 * 3600, 120);
}

TEST_F(Bill, NamesTheSliceThatAJobWouldHaveFitted) {
  Apply("SimulatedNode", "a", "{gpuModel: H100-80GB, gpus: 4}");
  for (const char* name : {"small", "peaky", "full"}) Start(name);
  Use("small", "10", "20");
  Use("peaky", "10", "90");
  Use("full", "95", "20");
  Pass(1min);
  Use("peaky", "10", "5");
  Pass(2h);
  const Value smaller = Usage("job")["smaller"];
  ASSERT_EQ(smaller.items().size(), 1);
  EXPECT_EQ(smaller.items()[0]["name"].text() + " " + smaller.items()[0]["fits"].text(), "job/small --mig 1g.20gb");
}

TEST_F(Bill, ADamagedBookIsMovedAsideAndJobsGoOn) {
  Start("train");
  cluster.reset();
  ASSERT_TRUE(WriteFile(monitor.folder + "/usage.db", std::string(5000, 'x')));
  Restart();
  Pass(1h);
  EXPECT_EQ(Sum(Usage("job"), "gpuSecondsHeld"), 3600);
  EXPECT_TRUE(std::filesystem::exists(monitor.folder + "/usage.db.damaged"));
}

}  // namespace
}  // namespace berth::testing
