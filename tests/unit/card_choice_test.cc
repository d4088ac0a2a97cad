#include "engine/placement/card_choice.h"

#include <gtest/gtest.h>

#include <random>

#include "model/gpu_model.h"

namespace berth {
namespace {

CardSet Chosen(engine::CardChooser& chooser, CardSet free, int count, Link least = Link::kSystem) {
  return chooser.Choose(free, count, least).value_or(engine::CardChoice{}).cards;
}

Link WeakestIn(const GpuTopology& gpu_topology, CardSet set) {
  Link weakest = NvLinks(kMaxNvLinks);
  for (const int a : CardIndexes(set)) {
    for (const int b : CardIndexes(set)) weakest = a == b ? weakest : std::min(weakest, gpu_topology.Between(a, b));
  }
  return weakest;
}

TEST(CardChoice, HasTheStrongestWeakestLinkOnRandomWirings) {
  std::mt19937 random(1);
  for (int round = 0; round < 300; ++round) {
    GpuTopology gpu_topology(8);
    for (int pair = 0; pair < 64; ++pair) {
      if (pair / 8 < pair % 8) gpu_topology.Set(pair / 8, pair % 8, static_cast<Link>(random() % 8));
    }
    engine::CardChooser chooser(gpu_topology);
    const CardSet free = random() % 256;
    for (int count = 1; count <= CardCount(free); ++count) {
      const CardSet chosen = Chosen(chooser, free, count);
      ASSERT_EQ(CardCount(chosen & free), count);
      for (CardSet other = free; other != 0; other = (other - 1) & free) {
        if (CardCount(other) != count) continue;
        ASSERT_GE(WeakestIn(gpu_topology, chosen), WeakestIn(gpu_topology, other));
      }
    }
  }
}

TEST(CardChoice, PrefersNvLinkThenAPcieSwitchThenANumaNode) {
  GpuTopology gpu_topology(8);
  gpu_topology.Set(0, 1, Link::kNumaNode);
  gpu_topology.Set(2, 3, Link::kPcieSwitch);
  gpu_topology.Set(4, 5, NvLinks(1));
  engine::CardChooser chooser(gpu_topology);
  EXPECT_EQ(Chosen(chooser, 0b11111111, 2), 0b110000);
  EXPECT_EQ(Chosen(chooser, 0b11011111, 2), 0b1100);
  EXPECT_EQ(Chosen(chooser, 0b11011011, 2), 0b11);
  EXPECT_EQ(Chosen(chooser, 0b11011011, 2, Link::kNvLink), 0);
  EXPECT_EQ(Chosen(chooser, 0b11111111, 1), 0b1000000);
}

TEST(CardChoice, FindsTheLinkedSetAmongTooManyCardsToTryAll) {
  engine::CardChooser chooser(UsualGpuTopology(*FindGpuModel("V100"), 64));
  const CardSet free = ~CardSet{0x0101010101010001};  // Only the second board is whole.
  EXPECT_EQ(Chosen(chooser, free, 8, Link::kNvLink), 0xff00);
  EXPECT_EQ(Chosen(chooser, ~CardSet{0}, 64), ~CardSet{0});
}

}  // namespace
}  // namespace berth
