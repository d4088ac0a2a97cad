#include <algorithm>
#include <random>

#include "manifest/core/references.h"
#include "standalone/environment.h"
#include "unit/test_server.h"

namespace berth::testing {
namespace {

using namespace std::chrono_literals;
using Jobs = TestServer;
using Deployments = TestServer;
using Pruning = TestServer;
using Faults = TestServer;

TEST_F(Jobs, RunTheirCompletionsAtTheirParallelism) {
  Apply("Job", "j", "{completions: 3, parallelism: 2, POD}");
  EXPECT_EQ(Pods(), "j-0:Running j-1:Running");
  Exit("j-0", 0);
  Exit("j-1", 0);
  EXPECT_EQ(Pods(), "j-0:Succeeded j-1:Succeeded j-2:Running");
  Exit("j-2", 0);
  EXPECT_EQ(Outcome("j"), "Complete");
}

TEST_F(Jobs, WithoutCompletionsEndOnceOnePodSucceedsAndAllHaveEnded) {
  Apply("Job", "j", "{parallelism: 2, POD}");
  Exit("j-0", 0);
  EXPECT_EQ(Outcome("j"), "");
  Exit("j-1", 1);
  EXPECT_EQ(Outcome("j"), "Complete");
}

TEST_F(Jobs, RetryAfterADoublingPauseUpToTheirLimit) {
  Apply("Job", "j", "{backoffLimit: 2, POD}");
  Exit("j-0", 1);
  Pass(1s);
  Exit("j-1", 1);
  Pass(1s);
  EXPECT_EQ(Pods(), "j-0:Failed j-1:Failed");
  Pass(1s);
  Exit("j-2", 1);
  Pass(1h);
  EXPECT_EQ(Outcome("j"), "BackoffLimitExceeded");
  EXPECT_EQ(Pods(), "j-0:Failed j-1:Failed j-2:Failed");
}

TEST_F(Jobs, RetryOnlyTheIndexThatFailedEvenIfFinishedPodsAreDeleted) {
  Apply("Job", "j", "{completionMode: Indexed, completions: 3, parallelism: 3, POD}");
  Exit("j-0", 0);
  store.Remove({"Pod", "default", "j-0"});
  Exit("j-1", 1);
  Restart();
  Pass(1s);
  EXPECT_EQ(Pods(), "j-1-1:Running j-1:Failed j-2:Running");
  Exit("j-1-1", 0);
  Exit("j-2", 0);
  EXPECT_EQ(Get("Job", "j")["status"]["completedIndexes"].text(), "0-2");
}

TEST_F(Jobs, AreGangsOnlyIfIndexedAndWhollyParallel) {
  Apply("Job", "first", "{POD}");
  Apply("Job", "gang", "{completionMode: Indexed, completions: 4, parallelism: 4, POD}");
  EXPECT_EQ(Pods(), "first-0:Running gang-0:Pending gang-1:Pending gang-2:Pending gang-3:Pending");
  Exit("first-0", 0);
  EXPECT_EQ(Pods(), "first-0:Succeeded gang-0:Running gang-1:Running gang-2:Running gang-3:Running");
}

TEST_F(Jobs, CountTheirDeadlineFromTheirStart) {
  Apply("Deployment", "d", "{replicas: 4, POD}");
  Apply("Job", "j", "{activeDeadlineSeconds: 60, POD}");
  Pass(1h);
  Apply("SimulatedNode", "b", "{gpuModel: L40S, gpus: 1}");
  Pass(59s);
  EXPECT_TRUE(Pods().ends_with("j-0:Running"));
  Pass(2s);
  EXPECT_TRUE(Pods().ends_with("j-0:Running!"));
  EXPECT_EQ(Outcome("j"), "");  // Not while it may still hold its card.
  Exit("j-0", 0);
  EXPECT_EQ(Outcome("j"), "DeadlineExceeded");
}

TEST_F(Jobs, GiveUpTheirCardsWhenSuspendedWithoutSpendingARetry) {
  Apply("Job", "j", "{backoffLimit: 0, POD}");
  Apply("Job", "j", "{backoffLimit: 0, suspend: true, POD}");
  Exit("j-0", 143);
  EXPECT_EQ(cluster->scheduler().Explain({"Pod", "default", "j-0"}).value().reason, Reason::kHeld);
  Apply("Job", "j", "{backoffLimit: 0, POD}");
  EXPECT_EQ(Pods(), "j-0:Running");
}

TEST_F(Jobs, FailWhenTheirRunningPodIsDeleted) {
  Apply("Job", "j", "{backoffLimit: 0, POD}");
  standalone::DeletePod(store, Get("Pod", "j-0"), clock.now);
  Reconcile();
  Exit("j-0", 143);
  EXPECT_EQ(Outcome("j"), "BackoffLimitExceeded");
  EXPECT_EQ(runner.pods.size(), 1);
}

TEST_F(Jobs, ThatAreGangsKeepTheirTurnForAFailedMembersCard) {
  Apply("Job", "gang", "{completionMode: Indexed, completions: 4, parallelism: 4, POD}");
  Apply("Job", "later", "{POD}");
  Exit("gang-1", 1);
  EXPECT_EQ(Get("Pod", "gang-1-1")["status"]["phase"].text(), "Running");
}

TEST_F(Jobs, ThatAreGangsReturnOnlyWhenAllTheirOldPodsHaveGone) {
  const std::string gang = "{completionMode: Indexed, completions: 2, parallelism: 2, POD";
  for (const char* ending : {"}", ", suspend: true}", "}"}) Apply("Job", "g", gang + ending);
  Exit("g-0", 143);
  EXPECT_EQ(Pods(), "g-1:Running!");
  Exit("g-1", 143);
  EXPECT_EQ(Pods(), "g-0:Running g-1:Running");
}

TEST_F(Jobs, PauseBrieflyAgainAfterASuccess) {
  Apply("Job", "j", "{completions: 9, backoffLimit: 99, POD}");
  for (int pod = 0; pod < 6; ++pod) {
    Exit("j-" + std::to_string(pod), pod == 4 ? 0 : 1);
    Pass(pod < 4 ? 8s : 1s);
  }
  EXPECT_TRUE(Pods().ends_with("j-6:Running"));
}

TEST_F(Deployments, ReplaceADeletedPodAtOnce) {
  Apply("Deployment", "d", "{POD}");
  standalone::DeletePod(store, Get("Pod", "d-0"), clock.now);
  Reconcile();
  Exit("d-0", 143);
  EXPECT_EQ(Pods(), "d-0:Running");
}

TEST_F(Faults, AJobThatEndedInTimeWhileTheServerWasDownIsComplete) {
  Apply("Job", "j", "{activeDeadlineSeconds: 60, POD}");
  runner.pods.begin()->second.journal = runtime::Journal{.end = {{0, clock.now + 1s, "Completed"}}};
  clock.now += 1h;
  Restart();
  EXPECT_EQ(Outcome("j"), "Complete");
}

TEST_F(Deployments, KeepTheirCardsUntilTheirProcessesHaveEnded) {
  Apply("Deployment", "d", "{replicas: 4, POD}");
  Apply("Job", "j", "{POD}");
  Apply("Deployment", "d", "{replicas: 3, POD}");
  EXPECT_EQ(Pods(), "d-0:Running d-1:Running d-2:Running d-3:Running! j-0:Pending");
  Exit("d-3", 143);
  EXPECT_EQ(Pods(), "d-0:Running d-1:Running d-2:Running j-0:Running");
}

TEST_F(Deployments, ReplaceTheirPodsWhenTheTemplateChanges) {
  Apply("Deployment", "d", "{POD}");
  Apply("Deployment", "d", "{template: {spec: {containers: [{name: c, command: [new]}]}}}");
  Exit("d-0", 143);
  EXPECT_EQ(runner.pods.at(UidOf(Get("Pod", "d-0"))).launch.programs[0].argv, Strings{"new"});
}

TEST_F(Deployments, MoveOffANodeThatIsRemoved) {
  Apply("Deployment", "d", "{POD}");
  Apply("SimulatedNode", "b", "{gpuModel: T4, gpus: 1}");
  store.Remove({"SimulatedNode", "", "a"});
  Reconcile();
  Exit("d-0", 143);
  EXPECT_EQ(Get("Pod", "d-0")["spec"]["nodeName"].text(), "b");
}

TEST_F(Pruning, APodHasNoTtl) {
  Apply("Pod", "a", "{ttlSecondsAfterFinished: 1, restartPolicy: Never, containers: [{name: c, command: [x]}]}");
  Exit("a", 0);
  Pass(60s);
  EXPECT_EQ(Pods(), "a:Succeeded");
}

TEST_F(Pruning, GoesByAgeByTtlAndByCount) {
  retention = {.keep_for = 1h, .keep_count = 2};
  Restart();
  for (const char* name : {"a", "b", "c"})
    Apply("Job", name, name[0] == 'c' ? "{ttlSecondsAfterFinished: 60, POD}" : "{POD}");
  Apply("Job", "live", "{POD}");
  for (const char* pod : {"a-0", "b-0", "c-0"}) Exit(pod, 0);
  Pass(5s);
  EXPECT_EQ(Pods(), "b-0:Succeeded c-0:Succeeded live-0:Running");
  Pass(55s);
  EXPECT_EQ(Pods(), "b-0:Succeeded live-0:Running");
  Restart();
  Pass(1h);
  EXPECT_EQ(Pods(), "live-0:Running");
  EXPECT_TRUE(Get("Job", "b").is_null());
  EXPECT_EQ(runner.discarded.size(), 3);
  EXPECT_EQ(cluster->next_wake(), cluster->monitor().next_wake());
}

TEST_F(Faults, NothingStartsThatWasNotCommitted) {
  store.disk_full = true;
  Apply("Job", "j", "{POD}");
  store.disk_full = false;
  Pass(1min);
  EXPECT_EQ(Pods(), "");
  EXPECT_TRUE(runner.pods.empty());
}

TEST_F(Faults, APodOfAnEarlierBootIsNotRunAgain) {
  Apply("Job", "j", "{backoffLimit: 0, POD}");
  runner.pods.clear();
  runner.boot = "second";
  Restart();
  EXPECT_EQ(Get("Pod", "j-0")["status"]["message"].text(), "the machine restarted");
}

TEST_F(Faults, EachIndexSucceedsOnceThroughCrashesAndFailedCommits) {
  std::mt19937 random(1);
  Apply("Job", "j", "{completionMode: Indexed, completions: 60, parallelism: 6, backoffLimit: 1000, POD}");
  std::multiset<std::string> done;
  for (int step = 0; step < 5000 && Outcome("j").empty(); ++step) {
    store.disk_full = random() % 4 == 0;
    if (random() % 4 == 0) Restart();
    std::set<std::string> cards;
    for (auto& [uid, pod] : runner.pods) {
      if (pod.journal) continue;
      const auto variable = [&env = pod.launch.programs[0].env](std::string_view name) {
        return *std::ranges::find_if(env, [&](const std::string& entry) { return entry.starts_with(name); });
      };
      ASSERT_TRUE(cards.insert(variable("BERTH_GPU_UUIDS=")).second);
      const auto fate = random() % 10;
      if (fate < 4)
        pod.journal = runtime::Journal{.end = {{fate == 0 ? 1 : 0, clock.now, fate == 0 ? "Error" : "Completed"}}};
      if (fate > 0 && fate < 4) done.insert(variable("JOB_COMPLETION_INDEX="));
    }
    Reconcile();
    Pass(1min);
  }
  EXPECT_EQ(Outcome("j"), "Complete");
  EXPECT_EQ(done.size(), 60);
  EXPECT_EQ(std::set(done.begin(), done.end()).size(), 60);
}

TEST(References, ExpandAsOnKubernetesAndCanBeEscaped) {
  const StringMap variables{{"A", "1"}};
  EXPECT_EQ(manifest::ExpandReferences("$(A) $$(A) $(B) $A $$ $( $", variables), "1 $(A) $(B) $A $ $( $");
  for (const char* text : {"$(A)", "$$", "$$$(A)$", "$(B $(A))"})
    EXPECT_EQ(manifest::ExpandReferences(manifest::EscapeReferences(text), variables), text);
}

}  // namespace
}  // namespace berth::testing
