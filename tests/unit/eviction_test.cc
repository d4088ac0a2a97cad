// What one server's loops do with the engine's evictions.
#include <gmock/gmock.h>

#include "unit/test_server.h"

namespace berth::testing {
namespace {

using namespace std::chrono_literals;

struct Evictions : TestServer {
  void ApplyUrgent(int gpus) {
    Apply("Job", "urgent",
          fmt::format("{{template: {{spec: {{priority: 1, priorityClassName: urgent, containers: [{{name: c, "
                      "command: [x], resources: {{limits: {{nvidia.com/gpu: {}}}}}}}]}}}}}}",
                      gpus));
  }
};

TEST_F(Evictions, AreNoFailuresAndAGangReturnsWhole) {
  Apply("Job", "g", "{completionMode: Indexed, completions: 4, parallelism: 4, backoffLimit: 0, POD}");
  ApplyUrgent(1);
  EXPECT_EQ(Pods(), "g-0:Running! g-1:Running! g-2:Running! g-3:Running! urgent-0:Pending");
  for (const char* pod : {"g-0", "g-1", "g-2"}) Exit(pod, 143);
  Restart();
  Exit("g-3", 143);
  EXPECT_THAT(Pods(), ::testing::AllOf(::testing::HasSubstr("g-0-1:Pending"), ::testing::HasSubstr("g-3-1:Pending")));
  Exit("urgent-0", 0);
  for (const char* pod : {"g-0-1", "g-1-1", "g-2-1", "g-3-1"}) Exit(pod, 0);
  EXPECT_EQ(Outcome("g"), "Complete");
  EXPECT_EQ(Get("Job", "g")["status"]["evictions"].AsInt(), 1);
}

TEST_F(Evictions, AreNotRepeatedAfterARestart) {
  Apply("Job", "j", "{parallelism: 4, POD}");
  ApplyUrgent(2);
  const std::string before = Pods();
  Restart();
  EXPECT_EQ(Pods(), before);
  EXPECT_EQ(std::ranges::count(before, '!'), 2);
}

TEST_F(Evictions, StopTheClockOfAJobsDeadline) {
  Apply("Job", "j", "{activeDeadlineSeconds: 100, POD}");
  Pass(90s);
  ApplyUrgent(4);
  Exit("j-0", 143);
  Pass(1h);
  Exit("urgent-0", 0);
  Pass(90s);
  EXPECT_EQ(Pods(), "j-0:Failed j-1:Running urgent-0:Succeeded");
}

TEST_F(Evictions, LeaveOnlyTheRestOfAMaximumExecutionTime) {
  Apply("Job", "j", "{POD}");
  Value job = Get("Job", "j");
  job.At("metadata").At("labels").At(kTimeLimitLabel) = "100";
  store.Put(job);
  Reconcile();
  Pass(90s);
  ApplyUrgent(4);
  Exit("j-0", 143);
  Pass(1h);
  Exit("urgent-0", 0);
  Pass(9s);
  EXPECT_EQ(Pods(), "j-0:Failed j-1:Running urgent-0:Succeeded");
  Pass(2s);
  EXPECT_EQ(Pods(), "j-0:Failed j-1:Running! urgent-0:Succeeded");
}

TEST_F(Evictions, CountAPodThatFinishedFirstAsDone) {
  Apply("Job", "j", "{POD}");
  ApplyUrgent(4);
  runner.stopping.clear();
  Exit("j-0", 0);
  EXPECT_EQ(Outcome("j"), "Complete");
}

}  // namespace
}  // namespace berth::testing
