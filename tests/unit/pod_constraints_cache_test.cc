#include "scheduler/pod_constraints_cache.h"

#include <gtest/gtest.h>

namespace berth::scheduler {
namespace {

TEST(PodConstraintsCache, KeepsOnlyTheKeysInUseWhenGivenThose) {
  const Selector selector{{"app", Operator::kIn, {"db"}}, {"made-up", Operator::kIn, {"x"}}};
  const Labels in_use{{"app", "db"}};
  PodConstraintsCache cache;

  EXPECT_TRUE(cache.Note({.affinity = {{.selector = selector}}}, &in_use));
  EXPECT_EQ(cache.Of({}, "ns", "app=db\nmade-up=x\n", {})->labels, in_use);
}

}  // namespace
}  // namespace berth::scheduler
