#include "unit/scenario.h"

namespace berth::testing {
namespace {

using namespace std::chrono_literals;

NodeRules OnNode(const std::string& node) { return {.node_name = node}; }

TEST(Preemption, EvictsNobodyWhenTheJobStillWouldNotFit) {
  Scenario s{Server("a", 8), Server("b", 8)};
  s.Run({Job("serve").Gpus(6).Pods(2).Priority(100), Job("batch").Gpus(2).Pods(2).Priority(1)});
  const engine::Plan plan = s.Run({Job("train").Gpus(8).Priority(100)});
  EXPECT_EQ(Evicted(plan), "");
  EXPECT_THAT(Fate(plan, "train"), Waits("Capacity"));
}

TEST(Preemption, TakesTheLowestPriorityAndThenTheNewest) {
  Scenario s{Server("a", 4)};
  s.Fill("old", 2);
  s.Pass(1min);
  s.Fill("new", 1);
  s.Fill("higher", 1, "", 1);
  const engine::Plan plan = s.Run({Job("urgent").Gpus(2).Priority(2)});
  EXPECT_EQ(Evicted(plan), "new1 old2");
  EXPECT_THAT(Fate(plan, "urgent"), Waits("Preempting", "told to stop"));
  EXPECT_THAT(Fate(s.FinishEvictions(plan), "urgent"), Starts());
}

TEST(Preemption, TakesThoseWhoPassedAStarvedJobBeforeThatJob) {
  Scenario s{Server("a", 3)};
  s.Run({Job("first").Gpus(2), Job("starved").Gpus(2)});
  s.Pass(1min);
  s.Add(Job("passer").Gpus(1));
  s.Pass(2h);
  s.End("first");
  EXPECT_EQ(Evicted(s.Add(Job("urgent").Gpus(1).Priority(1))), "passer");
}

TEST(Preemption, SparesThoseThatALargerVictimMakesNeedless) {
  Scenario s{Server("a", 8)};
  s.Run({Job("large").Gpus(6).Priority(1), Job("small").Gpus(2)});
  EXPECT_EQ(Evicted(s.Run({Job("urgent").Gpus(6).Priority(2)})), "large");
}

TEST(Preemption, ClearsTheNodeThatCostsLeast) {
  Scenario s{Server("a", 4), Server("b", 4)};
  s.Run({Job("light").Gpus(1).Rules(OnNode("b")), Job("heavy").Gpus(3).Rules(OnNode("a"))});
  EXPECT_EQ(Evicted(s.Run({Job("urgent").Gpus(4).Priority(1)})), "light");
}

TEST(Preemption, EvictsAGangWhole) {
  Scenario s{Server("a", 2), Server("b", 2)};
  s.Run({Job("gang").Gpus(2).Pods(2)});
  EXPECT_EQ(Evicted(s.Run({Job("urgent").Gpus(1).Priority(1)})), "gang gang-1");
}

TEST(Preemption, FreesCardsThatAreLinkedAsAsked) {
  Scenario s{Server("a", 4, "H100-NVL")};
  s.Run({Job("w").Gpus(1), Job("x").Gpus(1).Priority(5), Job("y").Gpus(1).Priority(1), Job("z").Gpus(1).Priority(1)});
  const int spared = s.engine.AllocationOf("x")->cards[0].index;
  const engine::Plan plan = s.Run({Job("pair").Gpus(2).Linked(Link::kNvLink).Priority(2)});
  EXPECT_EQ(plan.evictions.size(), 2);
  EXPECT_EQ(Fate(s.FinishEvictions(plan), "pair"), spared < 2 ? "a:2,3" : "a:0,1");
}

TEST(Preemption, HoldsEachFreedCardForTheJobThatFreedIt) {
  Scenario s{Server("a", 2)};
  s.Fill("low", 2);
  s.Run({Job("urgent").Gpus(2).Priority(1)});
  s.engine.Release("low1");
  const engine::Plan plan = s.Add(Job("low1").Gpus(1));
  EXPECT_THAT(Fate(plan, "low1"), Waits("Order", "held for urgent"));
  EXPECT_EQ(Evicted(plan), "");
  EXPECT_EQ(Fate(s.End("low2"), "urgent"), "a:0,1");
}

TEST(Preemption, HandsAHeldPlaceToAHigherPriority) {
  Scenario s{Server("a", 2)};
  s.Run({Job("low").Gpus(2)});
  s.Add(Job("middle").Gpus(2).Priority(1));
  EXPECT_THAT(Fate(s.Add(Job("high").Gpus(2).Priority(2)), "high"), Waits("Preempting"));
  const engine::Plan plan = s.End("low");
  EXPECT_THAT(Fate(plan, "high"), Starts());
  EXPECT_THAT(Fate(plan, "middle"), Waits("Capacity"));
}

TEST(Preemption, DoesNotEvictTwiceForOneJobWhenNodesChange) {
  Scenario s{Server("a", 2), Server("b", 2)};
  s.Fill("low", 4);
  const engine::Plan first = s.Run({Job("urgent").Gpus(2).Priority(1)});
  s.engine.SetNode(Server("c", 1));
  EXPECT_EQ(Evicted(s.Decide()), "");
  EXPECT_THAT(Fate(s.FinishEvictions(first), "urgent"), Starts());
}

TEST(Preemption, DoesNotWaitForASlowVictimWhenRoomComesFreeElsewhere) {
  Scenario s{Server("a", 2), Server("b", 2)};
  s.Run({Job("slow").Gpus(2).Rules(OnNode("a")), Job("other").Gpus(2).Priority(5).Rules(OnNode("b"))});
  EXPECT_EQ(Evicted(s.Run({Job("urgent").Gpus(2).Priority(1)})), "slow");
  EXPECT_EQ(Fate(s.End("other"), "urgent"), "b:0,1");
}

TEST(Preemption, LetsGoOfWhatItHeldForAJobThatIsWithdrawn) {
  Scenario s{Server("a", 2)};
  s.Fill("low", 1);
  s.Run({Job("urgent").Gpus(2).Priority(1), Job("next").Gpus(1)});
  s.engine.Withdraw("urgent");
  EXPECT_THAT(Fate(s.engine.Decide(), "next"), Starts());
}

TEST(Preemption, IsNotForAJobWhosePolicyIsNever) {
  Scenario s{Server("a", 1)};
  s.Fill("low", 1);
  EXPECT_EQ(Evicted(s.Run({Job("polite").Gpus(1).Priority(9).NeverPreempts()})), "");
}

TEST(Preemption, WithinAQueueFollowsItsPolicy) {
  for (const auto& [policy, victim] : {std::pair(Victims::kNever, ""), {Victims::kLowerPriority, "low1"}}) {
    Scenario s{Server("a", 8)};
    s.Queue("q", {{"any", 1}}).preemption.within_queue = policy;
    s.Fill("low", 1, "q");
    EXPECT_EQ(Evicted(s.Run({Job("equal").Gpus(1).Queue("q")})), "");
    EXPECT_EQ(Evicted(s.Run({Job("high").Gpus(1).Queue("q").Priority(1)})), victim);
  }
}

TEST(Preemption, MayTakeFromANewerJobOfEqualPriority) {
  Scenario s{Server("a", 8)};
  s.Queue("q", {{"any", 2}}).preemption.within_queue = Victims::kLowerOrNewerEqualPriority;
  s.Run({Job("first").Gpus(1).Queue("q"), Job("large").Gpus(2).Queue("q"), Job("passer").Gpus(1).Queue("q")});
  EXPECT_EQ(Evicted(s.End("first")), "passer");
}

TEST(Reclaiming, TakesOnlyWhatWasBorrowed) {
  Scenario s{Server("n", 8)};
  s.Team("a", 4);
  s.Team("b", 4);
  s.Fill("a", 8, "a");
  const engine::Plan plan = s.Run({Job("own").Gpus(4).Queue("b"), Job("beyond").Gpus(1).Queue("b")});
  EXPECT_EQ(Evicted(plan), "a5 a6 a7 a8");
  EXPECT_EQ(plan.evictions[0].reason, "InCohortReclamation");
  EXPECT_THAT(Fate(s.FinishEvictions(plan), "beyond"), Waits("Quota"));
}

TEST(Reclaiming, MayBeLimitedToLowerPriorities) {
  Scenario s{Server("n", 2)};
  s.Team("a", 0);
  s.Team("b", 2).preemption.reclaim = Victims::kLowerPriority;
  s.Fill("a", 2, "a", 1);
  EXPECT_EQ(Evicted(s.Run({Job("equal").Gpus(1).Queue("b").Priority(1)})), "");
  EXPECT_EQ(Evicted(s.Run({Job("high").Gpus(1).Queue("b").Priority(2)})), "a2");
}

TEST(Reclaiming, WhileBorrowingNeedsItsOwnPolicyAndKeepsToItsThreshold) {
  Scenario s{Server("n", 2)};
  s.Team("pool", 2);
  s.Team("a", 0);
  PreemptionPolicy& policy = s.Team("b", 0).preemption;
  s.Fill("a", 2, "a", 5);
  EXPECT_EQ(Evicted(s.Run({Job("high").Gpus(1).Queue("b").Priority(9)})), "");
  policy = {Victims::kNever, Victims::kAny, true, 4};
  EXPECT_EQ(Evicted(s.Decide()), "");
  policy.max_priority_threshold = 5;
  const engine::Plan plan = s.Decide();
  ASSERT_EQ(Evicted(plan), "a2");
  EXPECT_EQ(plan.evictions[0].reason, "InCohortReclaimWhileBorrowing");
}

TEST(Reclaiming, SparesAQueueWhoseOwnDivisionLendsToIt) {
  Scenario s{Server("n", 4)};
  s.policy.cohorts["division"].membership.parent = "all";
  s.Team("inside", 0).membership.parent = s.Team("sibling", 2).membership.parent = "division";
  s.Team("outside", 0);
  s.Team("owner", 2);
  s.Fill("outside", 2, "outside", 9);
  s.Fill("inside", 2, "inside");
  EXPECT_EQ(Evicted(s.Run({Job("own").Gpus(2).Queue("owner")})), "outside1 outside2");
}

TEST(Reclaiming, TriesALargeVictimWhereASmallOneWouldEndTheBorrowing) {
  Scenario s{Server("n", 4)};
  s.Team("a", 3);
  s.Team("b", 8);
  s.Run({Job("large").Gpus(3).Queue("a"), Job("small").Gpus(1).Queue("a")});
  EXPECT_EQ(Evicted(s.Run({Job("own").Gpus(3).Queue("b")})), "large");
}

TEST(Reclaiming, WhileBorrowingSparesThoseWhoWouldTakeItBack) {
  Scenario s{Server("n", 8)};
  s.Team("pool", 8);
  s.Team("a", 2);
  s.Team("b", 0).preemption.while_borrowing = true;
  s.Run({Job("three").Gpus(3).Queue("a"), Job("two").Gpus(2).Queue("a")});
  EXPECT_EQ(Evicted(s.Run({Job("large").Gpus(8).Queue("b").Priority(1)})), "");
}

TEST(Reclaiming, IsNotStoppedByAReservation) {
  Scenario s{Server("n", 2)};
  s.Team("guest", 0);
  s.Team("polite", 2).preemption = {};
  s.Team("owner", 2);
  s.Run({Job("borrower").Gpus(2).Queue("guest")});
  s.Add(Job("old").Gpus(2).Queue("polite"));
  s.Pass(2h);
  EXPECT_EQ(Evicted(s.Add(Job("own").Gpus(2).Queue("owner"))), "borrower");
}

TEST(FairPreemption, TakesFromTheHighestShareWithinARivalDivision) {
  Scenario s{Server("n", 8)};
  s.Team("pool", 8).membership.weight_milli = 1000;
  s.policy.cohorts["division"].membership.parent = "all";
  s.Team("hog", 0).membership.parent = s.Team("modest", 0).membership.parent = "division";
  s.Team("other", 0);
  s.Fill("hog", 7, "hog");
  s.Fill("modest", 1, "modest");
  EXPECT_EQ(Evicted(s.Run({Job("x").Gpus(1).Queue("other")})), "hog7");
}

TEST(FairPreemption, LetsAnOwnerOfGpusBorrowCpus) {
  Scenario s{Server("n", 4)};
  s.Team("a", 4).membership.weight_milli = 1000;
  s.Team("b", 0);
  s.policy.flavors["cpus"];
  s.policy.cohorts["all"].groups = {{{kCpu}, {{"cpus", {{kCpu, 8 * kMilli}}}}}};
  s.policy.cluster_queues["a"].groups.push_back({{kCpu}, {{"cpus"}}});
  s.Run({Job("borrower").Gpus(1).Queue("b")});
  EXPECT_EQ(Evicted(s.Run({Job("own").Gpus(4).Cpus(8).Queue("a")})), "borrower");
}

TEST(FairPreemption, EvensOutQueuesOfWeightZero) {
  Scenario s{Server("n", 4)};
  s.Team("pool", 4);
  s.Team("a", 0).membership.weight_milli = s.Team("b", 0).membership.weight_milli = 0;
  s.Fill("b", 4, "b");
  EXPECT_EQ(Evicted(s.Run({Job("x").Gpus(2).Queue("a")})), "b3 b4");
}

TEST(Reclaiming, FreesANodeAsWellAsQuota) {
  Scenario s{Server("x", 2), Server("y", 2)};
  s.Team("a", 0);
  s.Team("b", 4);
  s.Run({Job("p").Gpus(1).Queue("a").Rules(OnNode("x")), Job("q").Gpus(1).Queue("a").Rules(OnNode("y"))});
  const engine::Plan plan = s.Run({Job("pair").Gpus(2).Queue("b")});
  EXPECT_EQ(Evicted(plan), "q");
  EXPECT_EQ(Fate(s.FinishEvictions(plan), "pair"), "y:0,1");
}

}  // namespace
}  // namespace berth::testing
