#include "unit/scenario.h"

namespace berth::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::StartsWith;

TEST(Quota, IsNotHeldByAJobThatNoNodeFits) {
  Scenario s{Server("a", 2), Server("b", 2)};
  s.Queue("other", {{"any", 2}});
  s.Run({Job("x").Gpus(1).Queue("other").Rules({.node_name = "a"}),
         Job("y").Gpus(1).Queue("other").Rules({.node_name = "b"})});
  s.Queue("team", {{"any", 2}});

  const engine::Plan plan = s.Run({Job("pair").Gpus(2).Queue("team"), Job("one").Gpus(1).Queue("team")});
  EXPECT_THAT(Fate(plan, "pair"), Waits("Capacity", "2 are free, but at most 1 on any one"));
  EXPECT_EQ(Fate(plan, "one"), "a:1");
}

TEST(Quota, ComesBackWhenAPodEnds) {
  Scenario s{Server("a", 8)};
  s.Queue("default", {{"any", 2}});
  EXPECT_THAT(Fate(s.Run({Job("first").Gpus(2), Job("second").Gpus(2)}), "second"), Waits("Quota", "using 2 of its 2"));

  s.engine.Release("first");
  EXPECT_EQ(Fate(s.engine.Decide(), "second"), "a:0,1");
}

TEST(Quota, FlavorsAreTriedInOrderUntilOneHasQuotaAndAPlace) {
  Scenario s{Server("h", 8, "H200"), Server("l", 2), Server("t", 8, "T4")};
  s.Queue("default", {{"T4", 1}, {"L40S", 8}, {"H200", 8}});

  const engine::Plan plan = s.Run({Job("a").Gpus(1), Job("b").Gpus(1), Job("c").Gpus(2), Job("d").Gpus(1).On("H200")});
  EXPECT_EQ(Fate(plan, "a"), "t:0");
  EXPECT_EQ(Fate(plan, "b"), "l:0");    // No T4 quota.
  EXPECT_EQ(Fate(plan, "c"), "h:0,1");  // L40S quota, but no place.
  EXPECT_EQ(Fate(plan, "d"), "h:2");
}

TEST(Quota, AllGroupsMustAgreeOnANode) {
  Scenario s{Server("l", 2), Server("t", 2, "T4")};
  s.policy.flavors["cpu-l"] = {{{"model", "L40S"}}};
  s.policy.flavors["cpu-t"] = {{{"model", "T4"}}};
  auto& groups = s.Queue("default", {{"T4", 2}}).groups;
  groups.insert(groups.begin(), {{kCpu}, {{"cpu-l", {{kCpu, 9000}}}, {"cpu-t", {{kCpu, 9000}}}}});

  EXPECT_EQ(Fate(s.Run({Job("a").Gpus(1).Cpus(4)}), "a"), "t:0");
  EXPECT_EQ(s.engine.Used("default", "cpu-t", kCpu), 4000);
  EXPECT_EQ(s.engine.Used("default", "cpu-l", kCpu), 0);
}

TEST(Quota, UncoveredCpuIsUnlimitedButAnUncoveredGpuBlocks) {
  Scenario s{Server("a", 2)};
  s.Queue("gpus", {{"any", 2}});
  s.Queue("cpus", {}).groups = {{{kCpu}, {{"any", {{kCpu, 9000}}}}}};

  const engine::Plan plan = s.Run({Job("a").Gpus(1).Cpus(60).Queue("gpus"), Job("b").Gpus(1).Queue("cpus")});
  EXPECT_EQ(Fate(plan, "a"), "a:0");
  EXPECT_THAT(Fate(plan, "b"), Waits("NeverFits", "no quota for nvidia.com/gpu"));
}

TEST(Quota, AShareOfMemoryGoesToTheCardOnWhichItsQueueCanAffordIt) {
  Scenario s{Server("t", 2, "T4"), Server("h", 1, "H200")};
  s.Queue("default", {{"any", 1}});
  s.Run({Job("most").GpuMilli(800).On("T4")});

  const engine::Plan plan = s.Run({Job("a").GpuMib(15000), Job("b").GpuMib(15000)});
  EXPECT_EQ(Fate(plan, "a"), "h:0");
  EXPECT_THAT(Fate(plan, "b"), Waits("Quota", "it needs 0.105 GPUs; queue \"default\" is using 0.905 of its 1"));
}

TEST(Quota, IsShortByThePriceOfTheCheapestCard) {
  Scenario s{Server("small", 1, "L4"), Server("large", 2, "H100-80GB")};
  s.Queue("default", {{"any", 1}});
  s.Run({Job("most").GpuMilli(900).On("H100-80GB")});
  EXPECT_THAT(Fate(s.Run({Job("x").GpuMib(20480)}), "x"), Waits("Quota", "it needs 0.252 GPUs"));
}

TEST(Quota, LoweringItEvictsNobodyAndAdmitsNobody) {
  Scenario s{Server("a", 8)};
  s.Queue("default", {{"any", 4}});
  s.Run({Job("old").Gpus(4)});
  s.Queue("default", {{"any", 2}});

  EXPECT_THAT(Fate(s.Run({Job("new").Gpus(1)}), "new"), Waits("Quota", "using 4, with a quota of 2"));
  EXPECT_NE(s.engine.AllocationOf("old"), nullptr);
}

TEST(Queues, ThatAreBrokenOrStoppedSayWhy) {
  Scenario s{Server("a", 8)};
  s.Queue("stopped", {{"any", 8}}).stop = StopPolicy::kHold;
  s.Queue("closed", {{"any", 8}}).namespace_selector.reset();
  s.Queue("picky", {{"any", 8}}).namespace_selector = SelectorOf({{"team", "x"}});
  s.Queue("inactive", {{"any", 8}, {"gone", 8}});
  s.policy.flavors.erase("gone");

  const engine::Plan plan = s.Run({Job("a").Queue("stopped"), Job("b").Queue("closed"), Job("c").Queue("picky"),
                                   Job("d").Queue("inactive"), Job("e").Queue("stoped")});
  EXPECT_THAT(Fate(plan, "a"), Waits("Held", "stopPolicy"));
  EXPECT_THAT(Fate(plan, "b"), Waits("Invalid", "namespaceSelector"));
  EXPECT_THAT(Fate(plan, "c"), Waits("Invalid", "team=x"));
  EXPECT_THAT(Fate(plan, "d"), Waits("Invalid", "flavor \"gone\" does not exist"));
  EXPECT_THAT(Fate(plan, "e"), Waits("Invalid", "did you mean \"stopped\""));
}

TEST(Order, IsByPriorityAndThenByArrival) {
  Scenario s{Server("a", 2)};
  const engine::Plan plan = s.Run({Job("early").Gpus(1), Job("late").Gpus(1), Job("urgent").Gpus(1).Priority(5)});
  EXPECT_EQ(Fate(plan, "urgent"), "a:0");
  EXPECT_EQ(Fate(plan, "early"), "a:1");
  EXPECT_THAT(Fate(plan, "late"), Waits("Capacity"));
}

TEST(Order, OnlyStrictFifoKeepsASmallJobBehindALargeOne) {
  for (const bool strict : {false, true}) {
    Scenario s{Server("a", 8)};
    s.Queue("team", {{"any", 4}}).strict_fifo = strict;
    const engine::Plan plan = s.Run({Job("running").Gpus(2).Queue("team"), Job("large").Gpus(4).Queue("team"),
                                     Job("small").Gpus(1).Queue("team"), Job("other").Gpus(1)});

    EXPECT_THAT(Fate(plan, "other"), StartsWith("a:"));
    EXPECT_EQ(plan.waits.contains("small"), strict);
    if (!strict) continue;
    EXPECT_THAT(Fate(plan, "small"), Waits("Order", "large is ahead"));
    EXPECT_EQ(s.engine.Explain("small"), plan.waits.at("small"));
    s.engine.Withdraw("large");
    EXPECT_THAT(Fate(s.engine.Decide(), "small"), StartsWith("a:"));
  }
}

TEST(Gangs, ThatFailOnTheirLastPodLeaveNoTrace) {
  Scenario s{Server("a", 4), Server("b", 4)};
  s.Queue("default", {{"any", 16}});
  s.Run({Job("small").Gpus(1)});

  const engine::Plan plan = s.Run({Job("gang").Gpus(4).Pods(2), Job("after").Gpus(4)});
  EXPECT_THAT(Fate(plan, "gang-1"), Waits("Capacity", "2 pods start together, and there is room for 1"));
  EXPECT_EQ(Fate(plan, "after"), "b:0,1,2,3");
  EXPECT_EQ(s.engine.Used("default", "any", kGpu), ToQuotaUnits(kGpu, 5 * kMilli));
}

TEST(Gangs, PlaceTheirLargestPodsFirst) {
  Scenario s{Server("a", 4), Server("b", 2)};
  s.engine.Submit({.id = "gang", .pod_sets = {{{.cards = 1}, {"x", "y"}}, {{.cards = 4}, {"big"}}}});
  EXPECT_EQ(s.Decide().starts.size(), 3);
}

TEST(Gangs, LargerThanTheFleetNeverFit) {
  Scenario s{Server("a", 4), Server("b", 4)};
  EXPECT_THAT(Fate(s.Run({Job("gang").Gpus(4).Pods(3)}), "gang"), Waits("NeverFits", "room for 2"));
}

TEST(Cards, TheBestLinkedNodeWins) {
  Scenario s{Server("pcie", 2), Server("nvlink", 8, "H200")};
  const engine::Plan plan = s.Run({Job("pair").Gpus(2), Job("one").Gpus(1)});
  EXPECT_EQ(Fate(plan, "pair"), "nvlink:0,1");
  EXPECT_EQ(Fate(plan, "one"), "pcie:0");
}

TEST(Cards, SmallJobsLeaveWholeNodesAndPairsWhole) {
  Scenario s{Server("a", 4, "H100-NVL"), Server("b", 4, "H100-NVL")};
  const engine::Plan plan =
      s.Run({Job("x").Gpus(1), Job("y").GpuMilli(100), Job("pair").Gpus(2).Linked(Link::kNvLink), Job("four").Gpus(4)});
  EXPECT_EQ(Fate(plan, "y"), "a:1");
  EXPECT_EQ(Fate(plan, "pair"), "a:2,3");
  EXPECT_EQ(Fate(plan, "four"), "b:0,1,2,3");
}

TEST(Cards, ALinkThatNoNodeHasNeverFits) {
  Scenario s{Server("a", 4), Server("mesh", 8, "V100")};
  const engine::Plan plan =
      s.Run({Job("nvlink").Gpus(2).Linked(Link::kNvLink).On("L40S"),
             Job("numa").Gpus(3).Linked(Link::kNumaNode).On("L40S"), Job("ring").Gpus(8).Linked(Link::kNvLink)});
  EXPECT_THAT(Fate(plan, "nvlink"), Waits("NeverFits", "NVLink"));
  EXPECT_THAT(Fate(plan, "numa"), Waits("NeverFits", "NUMA"));
  EXPECT_EQ(Fate(plan, "ring"), "mesh:0,1,2,3,4,5,6,7");
}

TEST(Cards, SharesOfBothKindsFillOneCardBeforeTheNext) {
  Scenario s{Server("a", 2, "T4")};
  const engine::Plan plan = s.Run({Job("half").GpuMilli(500), Job("rest").GpuMib(7680), Job("more").GpuMib(1),
                                   Job("whole").Gpus(1), Job("huge").GpuMib(15361)});
  EXPECT_EQ(Fate(plan, "rest"), "a:0");
  EXPECT_EQ(Fate(plan, "more"), "a:1");
  EXPECT_THAT(Fate(plan, "whole"), Waits("Capacity"));
  EXPECT_THAT(Fate(plan, "huge"), Waits("NeverFits", "15Gi"));
}

TEST(Cards, TwoSharesOfOnePodAreOnTwoCards) {
  Scenario s{Server("a", 1), Server("b", 2)};
  EXPECT_EQ(Fate(s.Run({Job("two").Gpus(2).GpuMilli(100)}), "two"), "b:0,1");
}

TEST(Cards, ThatAreOnlyCountedServeNeitherSharesNorLinks) {
  Scenario s{Node{.name = "plain", .allocatable = {{kGpu, 2 * kMilli}}}};
  const engine::Plan plan = s.Run({Job("share").GpuMilli(500), Job("linked").Gpus(2).Linked(Link::kNumaNode),
                                   Job("two").Gpus(2), Job("more").Gpus(1)});
  EXPECT_THAT(Fate(plan, "share"), Waits("NeverFits"));
  EXPECT_THAT(Fate(plan, "linked"), Waits("NeverFits"));
  EXPECT_EQ(Fate(plan, "two"), "plain:");
  EXPECT_THAT(Fate(plan, "more"), Waits("Capacity"));
}

TEST(Cards, StayHeldByUuidWhenTheirIndexesChange) {
  Node node = Server("a", 2);
  Scenario s{node};
  s.Run({Job("old").Gpus(1)});
  std::swap(node.cards[0], node.cards[1]);
  s.engine.SetNode(node);
  EXPECT_EQ(Fate(s.Run({Job("new").Gpus(1)}), "new"), "a:0");
}

TEST(Cards, UsedOutsideBerthAreWaitedFor) {
  Node node = Server("a", 1);
  node.cards[0].outside = {{4242, "python", "root"}};
  Scenario s{node};
  EXPECT_THAT(Fate(s.Run({Job("x").GpuMilli(10)}), "x"), Waits("Capacity", "python (pid 4242)"));
}

TEST(Nodes, TaintsAreToleratedByThePodOrByItsFlavor) {
  Node node = Server("a", 8);
  node.taints = {{"gpu", "yes", "NoSchedule"}};
  Scenario s{node};
  s.Queue("team", {{"any", 8}});
  s.policy.flavors["any"].tolerations = {{.key = "gpu", .exists = true}};

  const engine::Plan plan =
      s.Run({Job("bare"), Job("wrong").Rules({.tolerations = {{.key = "gpu", .value = "no"}}}),
             Job("own").Rules({.tolerations = {{.exists = true}}}), Job("queued").Gpus(1).Queue("team")});
  EXPECT_THAT(Fate(plan, "bare"), Waits("NeverFits", "the taint gpu=yes:NoSchedule"));
  EXPECT_THAT(Fate(plan, "wrong"), Waits("NeverFits"));
  EXPECT_EQ(Fate(plan, "own"), "a:");
  EXPECT_EQ(Fate(plan, "queued"), "a:0");
}

TEST(Nodes, AFlavorsTaintsKeepPodsOffIt) {
  Scenario s{Server("a", 8)};
  s.Queue("default", {{"any", 8}});
  s.policy.flavors["any"].node_taints = {{"spot", "", "NoSchedule"}};
  EXPECT_THAT(Fate(s.Run({Job("x").Gpus(1)}), "x"), Waits("NeverFits", "spot:NoSchedule of flavor"));
}

TEST(Nodes, PreferencesAndSoftTaintsSwayTheChoice) {
  Node soft = Server("soft", 1);
  soft.taints = {{"old", "", "PreferNoSchedule"}};
  Scenario s{soft, Server("a", 1), Server("t", 1, "T4")};
  const NodeRules likes_t4{.preferred = {{10, {SelectorOf({{"model", "T4"}})}}}};

  const engine::Plan plan =
      s.Run({Job("x").Gpus(1).Rules(likes_t4), Job("y").Gpus(1).Rules(likes_t4), Job("z").Gpus(1)});
  EXPECT_EQ(Fate(plan, "x"), "t:0");
  EXPECT_EQ(Fate(plan, "y"), "a:0");
  EXPECT_EQ(Fate(plan, "z"), "soft:0");
}

TEST(Nodes, APodWithoutGpusPrefersANodeWithoutAny) {
  Scenario s{Server("gpus", 1), Server("cpus", 0)};
  EXPECT_EQ(Fate(s.Run({Job("x").Cpus(1)}), "x"), "cpus:");
}

}  // namespace
}  // namespace berth::testing
