#include "unit/scenario.h"

namespace berth::testing {
namespace {

using namespace std::chrono_literals;

FlavorQuota& QuotaOf(ClusterQueue& queue) { return queue.groups[0].flavors[0]; }
ResourceGroup Gpus(int count) { return {{kGpu}, {{"any", {{kGpu, count * kMilli}}}}}; }

int CountStarts(const engine::Plan& plan, const std::string& prefix) {
  return static_cast<int>(
      std::ranges::count_if(plan.starts, [&](const auto& start) { return start.first.starts_with(prefix); }));
}

void SubmitMany(Scenario& s, const std::string& queue, int count) {
  for (int i = 1; i <= count; ++i) s.Submit(Job(queue + std::to_string(i)).Gpus(1).Queue(queue));
}

TEST(Cohorts, AQueueBorrowsWhatOthersLeaveUpToItsLimit) {
  Scenario s{Server("n", 8)};
  QuotaOf(s.Team("a", 2)).borrowing_limit[kGpu] = 3 * kMilli;
  s.Team("b", 6);
  s.Fill("a", 5, "a");
  EXPECT_THAT(Fate(s.Run({Job("more").Gpus(1).Queue("a")}), "more"), Waits("Quota", "borrowingLimit is 3"));
}

TEST(Cohorts, WhatALenderKeepsIsItsAlone) {
  Scenario s{Server("n", 8)};
  s.Team("a", 2);
  QuotaOf(s.Team("b", 6)).lending_limit[kGpu] = 1 * kMilli;
  s.Fill("a", 3, "a");
  const engine::Plan plan = s.Run({Job("more").Gpus(1).Queue("a"), Job("own").Gpus(5).Queue("b")});
  EXPECT_THAT(Fate(plan, "more"), Waits("Quota", "no more to lend"));
  EXPECT_THAT(Fate(plan, "own"), Starts());
  EXPECT_EQ(Evicted(plan), "");
}

TEST(Cohorts, AddTheirOwnQuotaAndLimitTheirSubtree) {
  Scenario s{Server("n", 8)};
  s.Team("a", 1).membership.parent = "division";
  s.policy.cohorts["all"] = {{Gpus(6)}};
  s.policy.cohorts["division"] = {{Gpus(1)}, {"all"}};
  s.policy.cohorts["division"].groups[0].flavors[0].borrowing_limit[kGpu] = 2 * kMilli;
  SubmitMany(s, "a", 8);
  EXPECT_EQ(CountStarts(s.Decide(), "a"), 4);
}

TEST(Cohorts, InACycleAdmitNothing) {
  Scenario s{Server("n", 8)};
  s.Team("a", 1);
  s.policy.cohorts["all"].membership.parent = "other";
  s.policy.cohorts["other"].membership.parent = "all";
  EXPECT_THAT(Fate(s.Run({Job("x").Gpus(1).Queue("a")}), "x"), Waits("Invalid", "all -> other -> all"));
}

TEST(Cohorts, AJobWithinItsQuotaGoesBeforeAnOlderOneThatBorrows) {
  Scenario s{Server("n", 4)};
  s.Team("a", 0);
  s.Team("b", 4);
  const engine::Plan plan = s.Run({Job("borrower").Gpus(4).Queue("a").Priority(9), Job("owner").Gpus(4).Queue("b")});
  EXPECT_THAT(Fate(plan, "owner"), Starts());
  EXPECT_THAT(Fate(plan, "borrower"), Waits("Quota"));
}

TEST(Fungibility, ChoosesBetweenBorrowingAndTheNextFlavor) {
  for (const bool next : {false, true}) {
    Scenario s{Server("l", 2), Server("t", 2, "T4")};
    ClusterQueue& queue = s.Queue("a", {{"L40S", 0}, {"T4", 2}});
    queue.membership.parent = s.Queue("b", {{"L40S", 2}}).membership.parent = "all";
    queue.fungibility.next_when_borrowing = next;
    EXPECT_EQ(Fate(s.Run({Job("x").Gpus(2).Queue("a")}), "x"), next ? "t:0,1" : "l:0,1");
  }
}

TEST(Fungibility, ChoosesBetweenPreemptingAndTheNextFlavor) {
  for (const bool next : {false, true}) {
    Scenario s{Server("l", 2), Server("t", 2, "T4")};
    ClusterQueue& queue = s.Queue("a", {{"L40S", 2}, {"T4", 2}});
    queue.preemption.within_queue = Victims::kLowerPriority;
    queue.fungibility.next_when_preempting = next;
    s.Run({Job("low").Gpus(2).Queue("a")});
    const engine::Plan plan = s.Run({Job("high").Gpus(2).Queue("a").Priority(1)});
    EXPECT_EQ(Evicted(plan), next ? "" : "low");
  }
}

TEST(Fungibility, MayPreferPreemptionToBorrowing) {
  for (const bool prefer : {false, true}) {
    Scenario s{Server("l", 2), Server("t", 2, "T4")};
    ClusterQueue& queue = s.Queue("a", {{"T4", 0}, {"L40S", 2}});
    queue.membership.parent = s.Queue("b", {{"T4", 2}}).membership.parent = "all";
    queue.preemption.within_queue = Victims::kLowerPriority;
    queue.fungibility = {true, true, prefer};
    s.Run({Job("low").Gpus(2).Queue("a").On("L40S")});
    EXPECT_EQ(Evicted(s.Run({Job("high").Gpus(2).Queue("a").Priority(1)})), prefer ? "low" : "");
  }
}

TEST(FairSharing, SplitsThePoolByWeight) {
  Scenario s{Server("n", 8)};
  s.Team("pool", 8);
  s.Team("a", 0).membership.weight_milli = 1000;
  s.Team("b", 0).membership.weight_milli = 3000;
  SubmitMany(s, "a", 8);
  SubmitMany(s, "b", 8);
  const engine::Plan plan = s.Decide();
  EXPECT_EQ(CountStarts(plan, "a"), 2);
  EXPECT_EQ(CountStarts(plan, "b"), 6);
  EXPECT_EQ(s.engine.FairShare("a"), 250);
  EXPECT_EQ(s.engine.FairShare("b"), 250);
}

TEST(FairSharing, GoesLevelByLevel) {
  Scenario s{Server("n", 8)};
  s.Team("pool", 8).membership.weight_milli = 1000;
  s.policy.cohorts["left"].membership.parent = s.policy.cohorts["right"].membership.parent = "all";
  s.Team("a", 0).membership.parent = s.Team("b", 0).membership.parent = "left";
  s.Team("c", 0).membership.parent = "right";
  for (const char* queue : {"a", "b", "c"}) SubmitMany(s, queue, 8);
  const engine::Plan plan = s.Decide();
  EXPECT_THAT((std::vector{CountStarts(plan, "a"), CountStarts(plan, "b"), CountStarts(plan, "c")}),
              ::testing::ElementsAre(2, 2, 4));
}

TEST(FairSharing, TakesNothingWhereThatWouldOnlyTurnTheTables) {
  Scenario s{Server("n", 4)};
  s.Team("pool", 4).membership.weight_milli = 1000;
  s.Team("a", 0);
  s.Team("b", 0);
  s.Run({Job("first").Gpus(4).Queue("a")});
  EXPECT_EQ(Evicted(s.Run({Job("second").Gpus(4).Queue("b")})), "");
}

TEST(PastUse, CountsAPodOnceHoweverOftenItIsAdopted) {
  Scenario s({Server("a", 1)});
  s.Pass(std::chrono::hours(1));
  const FoundPod pod{
      .id = "p", .of = {.id = "p", .ns = "default"}, .started = Time{}, .demand = Demand{.cards = 1}, .node = "a"};
  s.engine.Adopt(pod);
  const double once = s.engine.PastUseOf("default", "");
  EXPECT_GT(once, 0);
  s.engine.Adopt(pod);
  EXPECT_NEAR(s.engine.PastUseOf("default", ""), once, 1e-9);
}

TEST(PastUse, WeighsTheGpusOfEachVendorAlike) {
  Scenario s({Server("a", 2), Node{.name = "b", .allocatable = {{"amd.com/gpu", 2 * kMilli}}}});
  s.Pass(1h);
  const auto adopt = [&](const std::string& name, const Demand& demand) {
    s.engine.Adopt({.id = name, .of = {.id = name, .ns = name}, .started = Time{}, .demand = demand, .node = name});
    return s.engine.PastUseOf(name, "");
  };
  EXPECT_EQ(adopt("a", {.cards = 2}), adopt("b", {.resources = {{"amd.com/gpu", 2 * kMilli}}}));
}

TEST(PastUse, PutsTheLocalQueueThatUsedLeastFirstAndFades) {
  for (const Duration pause : {Duration(1h), Duration(2400h)}) {
    Scenario s{Server("n", 1)};
    s.Queue("shared", {{"any", 1}}).by_past_use = true;
    s.policy.local_queues["default"]["heavy"] = s.policy.local_queues["default"]["light"] = {"shared"};
    s.Run({Job("long").Gpus(1).Queue("heavy")});
    s.Pass(10h);
    s.End("long");
    s.Pass(pause);
    s.Add(Job("short").Gpus(1).Queue("light"));
    s.Pass(1h);
    s.Add(Job("h").Gpus(1).Queue("heavy"));
    s.Add(Job("l").Gpus(1).Queue("light"));
    EXPECT_THAT(Fate(s.End("short"), pause == 1h ? "l" : "h"), Starts());
  }
}

TEST(StopPolicy, HoldLetsWorkFinishAndHoldAndDrainEvictsIt) {
  Scenario s{Server("n", 4)};
  ClusterQueue& queue = s.Team("a", 2);
  s.Team("b", 2);
  s.Run({Job("x").Gpus(1).Pods(2).Queue("a"), Job("y").Gpus(1).Queue("b")});
  queue.stop = StopPolicy::kHold;
  EXPECT_EQ(Evicted(s.Decide()), "");
  queue.stop = StopPolicy::kHoldAndDrain;
  const engine::Plan plan = s.Decide();
  EXPECT_EQ(Evicted(plan), "x x-1");
  EXPECT_EQ(plan.evictions[0].reason, "ClusterQueueStopped");
  s.policy.local_queues["default"]["b"].stop = StopPolicy::kHoldAndDrain;
  EXPECT_EQ(Evicted(s.Decide()), "y");
}

}  // namespace
}  // namespace berth::testing
