#include "workloads/membership.h"

#include <gtest/gtest.h>

#include "model/quantity.h"
#include "workloads/owner.h"

namespace berth::workloads {
namespace {

Value JobNamedTrain() {
  const Value metadata = Value::Map({{"name", "train"}, {"creationTimestamp", "2026-01-02T03:04:05Z"}});
  return Value::Map({{"kind", "Job"}, {"metadata", metadata}});
}

TEST(Membership, IsTheSameFromTheOwnerAndFromThePodThatRecordsIt) {
  const OwnerSpec spec{.deadline_seconds = 60, .suspended = true, .gang = true};
  const Membership recorded = MembershipOf(PodTemplate(JobNamedTrain(), spec));

  for (const Membership& each : {recorded, MembershipUnder(Value(), JobNamedTrain(), spec)}) {
    EXPECT_EQ(each.owner, KeyOf(JobNamedTrain()));
    EXPECT_TRUE(each.in_gang);
    EXPECT_EQ(each.gang_since, ParseTime("2026-01-02T03:04:05Z"));
    EXPECT_EQ(each.time_limit_seconds, 60);
    EXPECT_EQ(each.suspension, Suspension::kUntilQueued);
  }
}

TEST(Membership, BoundsATimeLimitThatWouldOverflowTheClock) {
  const Membership membership = MembershipUnder(Value(), JobNamedTrain(), {.deadline_seconds = 9'223'372'036'854'775});

  EXPECT_EQ(membership.time_limit_seconds, kMaxInt32);
}

}  // namespace
}  // namespace berth::workloads
