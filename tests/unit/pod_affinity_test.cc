// Pod affinity, spread, ports and budgets together with gangs, preemption and pods that are leaving.
#include "unit/scenario.h"

namespace berth::testing {
namespace {

Node InZone(const std::string& name, int cards, const std::string& zone) {
  Node node = Server(name, cards);
  node.labels["zone"] = zone;
  return node;
}

PodConstraints App(const std::string& app) { return {.ns = "default", .labels = {{"app", app}}}; }
PodTerm Term(const std::string& app, const std::string& key) {
  return {.selector = SelectorOf({{"app", app}}), .topology_key = key};
}

PodConstraints Shunning(const std::string& app, const std::string& other, const std::string& key) {
  PodConstraints constraints = App(app);
  constraints.anti_affinity = {Term(other, key)};
  return constraints;
}

PodConstraints Seeking(const std::string& app, const std::string& other) {
  PodConstraints constraints = App(app);
  constraints.affinity = {Term(other, "zone")};
  return constraints;
}

std::string NodesGivenTo(const engine::Plan& plan) {
  std::multiset<std::string> nodes;
  for (const auto& [pod, allocation] : plan.starts) nodes.insert(allocation.node);
  return Join({nodes.begin(), nodes.end()}, " ");
}

TEST(PodAffinityFilter, AGangKeepsApartFromItselfAndLeavesNoTraceWhenItCannot) {
  Scenario s({Server("a", 8), Server("b", 8)});
  const PodConstraints apart = Shunning("x", "x", "kubernetes.io/hostname");
  EXPECT_THAT(Fate(s.Run({Job("three").Gpus(1).Pods(3).With(apart)}), "three"), Waits("NeverFits", "its affinity"));
  EXPECT_EQ(NodesGivenTo(s.Add(Job("two").Gpus(1).Pods(2).With(apart))), "a b");
}

TEST(PodAffinityFilter, AGangSpreads) {
  Scenario s({InZone("a", 8, "1"), InZone("b", 8, "2")});
  PodConstraints spread = App("x");
  spread.spreads = {{SelectorOf({{"app", "x"}}), "zone"}};
  EXPECT_EQ(NodesGivenTo(s.Run({Job("gang").Gpus(1).Pods(4).With(spread)})), "a a b b");
}

TEST(PodAffinityFilter, APodStartsInTheSameDecisionAsALaterOneThatItSeeks) {
  Scenario s({InZone("a", 1, "1"), InZone("b", 8, "2")});
  EXPECT_EQ(NodesGivenTo(s.Run({Job("seeker").Gpus(1).With(Seeking("x", "db")), Job("db").Gpus(2).With(App("db"))})),
            "b b");
}

TEST(PodAffinityFilter, AVictimKeepsOthersOutOfItsZoneUntilItHasGone) {
  Scenario s({InZone("a", 1, "1"), InZone("b", 2, "1")});
  s.Run({Job("low").Gpus(1).With(App("low"))});
  const engine::Plan plan = s.Add(Job("high").Gpus(1).Priority(9).With(Shunning("high", "low", "zone")));
  EXPECT_EQ(Evicted(plan), "low");
  EXPECT_THAT(Fate(s.Add(Job("other").Gpus(1).With(Shunning("other", "low", "zone"))), "other"),
              Waits("Capacity", "anti-affinity"));
  EXPECT_THAT(Fate(s.FinishEvictions(plan), "high"), Starts());
}

TEST(PodAffinityFilter, NobodyIsDrawnToAPodWhosePlaceIsOnlyHeld) {
  Scenario s({InZone("a", 4, "1")});
  s.Run({Job("low").Gpus(4)});
  const engine::Plan plan = s.Add(Job("db").Gpus(2).Priority(9).With(App("db")));
  EXPECT_THAT(Fate(s.Add(Job("seeker").With(Seeking("x", "db"))), "seeker"), Waits("Capacity", "its pod affinity"));
  EXPECT_EQ(NodesGivenTo(s.FinishEvictions(plan)), "a a");
}

TEST(PodAffinityFilter, APortStaysTakenThroughAChangeToItsNode) {
  Scenario s({Server("a", 8)});
  const PodConstraints port{.ports = {{80, "TCP"}}};
  s.Run({Job("first").With(port)});
  s.engine.RemoveNode("a");
  s.engine.SetNode(Server("b", 0));
  s.engine.SetNode(Server("a", 8));
  EXPECT_THAT(Fate(s.Add(Job("second").Gpus(1).With(port)), "second"), Waits("Capacity", "host port"));
  EXPECT_THAT(Fate(s.End("first"), "second"), Starts());
}

TEST(DisruptionBudgets, VictimsAreTakenOnlyAsFarAsTheirBudgetGoes) {
  Scenario s({Server("a", 3)});
  s.Fill("web", 3);
  for (const char* pod : {"web1", "web2", "web3"}) s.engine.SetDisruptionBudgets(pod, {"web"});
  s.engine.SetAllowedDisruptions("web", 1);
  const engine::Plan plan = s.Add(Job("two").Gpus(2).Priority(9));
  EXPECT_EQ(Evicted(plan), "");
  EXPECT_THAT(Fate(plan, "two"), Waits("Capacity", "disruption budget"));
  s.engine.SetAllowedDisruptions("web", 2);
  EXPECT_EQ(Evicted(s.engine.Decide()), "web2 web3");
}

TEST(DisruptionBudgets, AReprievedVictimStaysAndAnotherIsFound) {
  Scenario s({Server("a", 2)});
  s.Fill("low", 2);
  EXPECT_EQ(Evicted(s.Add(Job("high").Gpus(1).Priority(9))), "low2");
  s.engine.CancelEviction("low2");
  s.engine.SetDisruptionBudgets("low2", {"spent"});
  EXPECT_EQ(Evicted(s.engine.Decide()), "low1");
}

}  // namespace
}  // namespace berth::testing
