#include "workloads/index_set.h"

#include <gmock/gmock.h>

#include <random>
#include <set>

namespace berth::workloads {
namespace {

TEST(IndexSet, IsWrittenAsKubernetesWritesIt) { EXPECT_EQ(IndexSet::Read("9,8,3-4,5,0").Format(), "0,3-5,8,9"); }

TEST(IndexSet, RefusesWhatIsNoList) {
  for (const char* text : {"3-1", "-1", "1,", "1-2-3", "a", "1000001"}) EXPECT_FALSE(IndexSet::Parse(text)) << text;
}

TEST(IndexSet, AgreesWithAPlainSet) {
  std::mt19937 random(1);
  IndexSet ranges;
  std::set<int> plain;
  for (int step = 0; step < 200; ++step) {
    const int first = static_cast<int>(random() % 500);
    const int last = first + static_cast<int>(random() % 4);
    ranges.Add(first, last);
    for (int index = first; index <= last; ++index) plain.insert(index);
    ranges = IndexSet::Read(ranges.Format());
    ASSERT_EQ(ranges.size(), std::ssize(plain));
    for (int position = 0; const int index : plain) ASSERT_EQ(ranges.At(position++), index);
    int free = first;
    while (plain.contains(free)) ++free;
    ASSERT_EQ(ranges.FirstFreeFrom(first), free);
  }
}

}  // namespace
}  // namespace berth::workloads
