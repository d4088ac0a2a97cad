#include <random>

#include "engine/packing/cutting_stock.h"
#include "engine/placement/node_finder.h"
#include "unit/scenario.h"

namespace berth::testing {
namespace {

TEST(Rests, AreWorthTheSharesThatTheyCanStillTake) {
  const std::vector<double> paired = engine::PriceRests({{400, 10}, {600, 10}});
  EXPECT_DOUBLE_EQ(paired[399], 0);
  EXPECT_NEAR(paired[400] + paired[600], 1, 1e-6);
  EXPECT_NEAR(engine::PriceRests({{600, 10}})[600], 1, 1e-6);  // Nothing pairs with it, so it uses up a card.
}

TEST(Packing, LeavesAModelToThePodsThatNameIt) {
  Scenario s{Server("l", 4), Server("t", 4, "T4")};
  s.Run({Job("picky1").Gpus(1).On("L40S"), Job("picky2").Gpus(1).On("L40S")});
  EXPECT_THAT(Fate(s.Run({Job("easy").Gpus(1)}), "easy"), ::testing::StartsWith("t:"));
}

TEST(Packing, DoesNotStrandCardsForWantOfCpus) {
  Node rich = Server("rich", 4);
  rich.allocatable[kCpu] = 256 * kMilli;
  Scenario s{Server("poor", 4), rich};
  s.Run({Job("usual").Gpus(1).Cpus(16).Rules({.node_name = "poor"})});
  EXPECT_THAT(Fate(s.Run({Job("prepare").Cpus(40)}), "prepare"), ::testing::StartsWith("rich:"));
}

TEST(Packing, OtherPoliciesCanBeChosen) {
  for (const auto& [packing, node] : {std::pair(Packing::kFirstFit, "large:0"), {Packing::kBestFit, "small:0"}}) {
    Scenario s({Server("large", 8), Server("small", 2)}, {.packing = packing});
    EXPECT_EQ(Fate(s.Run({Job("x").Gpus(1)}), "x"), node);
  }
}

TEST(Packing, TheIndexFindsWhatALookAtEveryNodeFinds) {
  const Strings models{"T4", "V100", "H100-NVL"};
  int seated = 0;
  for (unsigned seed = 0; seed < 8; ++seed) {
    std::mt19937 random(seed);
    const auto pick = [&](int least, int most) { return least + static_cast<int>(random() % (most - least + 1)); };
    engine::Placer placer(static_cast<Packing>(seed % kPackingNames.size()));
    for (int i = 0; i < 150; ++i)
      placer.fleet.Set(std::make_shared<const Node>(Server(std::to_string(i), 1 << pick(0, 3), models[pick(0, 2)])));
    std::vector<engine::Footprint> booked;
    for (int step = 0; step < 1200; ++step) {
      Job job("j");
      job.Gpus(pick(0, 5) == 0 ? pick(0, 4) : 1).Cpus(1 << pick(0, 4));
      if (const int kind = pick(0, 3); kind < 2) {
        if (kind == 0) {
          job.GpuMilli(150 * pick(1, 5));
        } else {
          job.GpuMib(4000 * pick(1, 4));
        }
      }
      if (pick(0, 4) == 0) job.On(models[pick(0, 2)]);
      placer.packer->See(job.workload().pod_sets[0].demand, 1);
      placer.packer->Learn();
      const engine::NodeFinder finder(placer, job.workload().pod_sets[0].demand);
      const engine::NodeAssignment found = finder.Find().value_or(engine::NodeAssignment{});
      const engine::NodeAssignment scanned = finder.FindByScan().value_or(engine::NodeAssignment{});
      ASSERT_EQ(std::pair(found.node, found.cards), std::pair(scanned.node, scanned.cards))
          << "seed " << seed << ", step " << step;
      if (found.node == engine::kNoNode) continue;
      ++seated;
      placer.fleet.Book(booked.emplace_back(finder.FootprintOf(found)), 1);
      if (pick(0, 3) == 0) placer.fleet.Book(std::exchange(booked[random() % booked.size()], {}), -1);
    }
  }
  EXPECT_GT(seated, 5000);
}

}  // namespace
}  // namespace berth::testing
