// Kubernetes' controller, from its HTTP client up, in a seeded world that goes wrong.
#include "api/allocation.h"
#include "controller/cluster_cache.h"
#include "unit/test_claims.h"
#include "unit/test_sets.h"

namespace berth::testing {
namespace {

class ClusterWorld {
 public:
  ClusterWorld(FaultStory& story, bool has_sets, bool has_dra = false)
      : story_(story), has_sets_(has_sets), has_dra_(has_dra) {
    story.connect = [this](EventLoop& loop) { return api_.Connect(loop); };
    api_.on_bind = [this] { CheckBinds(); };
    api_.Put(MakeObject("Namespace", "default", ""));
    for (Value& object : story.MakeQueues()) api_.Put(std::move(object));
    for (const char* name : {"a", "b", "c"}) nodes_.emplace_back(story, api_, name, has_dra);
    if (has_dra) claims_.Install();
  }

  void Play() {
    constexpr int kFaultySteps = 25;
    story_.is_stormy = true;
    for (int step = 0; step < kFaultySteps; ++step) {
      Disturb();
      RunFor(Seconds(story_.Pick(0, 8)));
    }
    story_.is_stormy = false;
    RunFor(FaultStory::kLongestPart + Seconds(10));
    for (TestNode& node : nodes_) node.Mend();
    RunFor(std::chrono::hours(1));
    if (FaultStory::has_failed()) return;
    for (const Value* pod : api_.All("Pod")) {
      if (!HasFinished(*pod) || IsBeingDeleted(*pod)) story_.Tell("this is left: " + ToJson(*pod));
    }
    for (const auto& [name, task] : story_.tasks) story_.CheckOutcome(name, api_.Get(KeyOfTask(name)));
    if (!FaultStory::has_failed()) FaultStory::CheckQuotaIsFree(cache_->scheduler().engine());
    if (has_dra_) {
      EXPECT_EQ(cache_->scheduler().engine().running_pods(), 0) << "claim: a device is leaked";
    }
  }

 private:
  static constexpr Duration kTick{500};

  [[nodiscard]] ObjectKey KeyOfTask(const std::string& name) const {
    return {kinds_.contains(name) ? kinds_.at(name) : "Job", "default", name};
  }

  void Submit() {
    Value job = story_.MakeJob(30, false);
    if (has_dra_ && story_.Pick(0, 2) > 0) TestClaimController::UseTemplate(job);
    if (has_sets_ && story_.Pick(0, 3) > 0) {
      job = MakeSet(job, story_.Pick(0, 2) == 0);
      story_.tasks.at(KeyOf(job).name).pods = 2;
      story_.Note(kinds_[KeyOf(job).name] = KeyOf(job).kind, KeyOf(job).name);
    } else if (story_.Pick(0, 1) == 0) {
      story_.Tell("it is as `berth run` makes it");
      workloads::LeaveFailuresToBerth(job);
    } else {
      can_fail_.insert(KeyOf(job).name);
    }
    story_.tasks.at(KeyOf(job).name).is_owed = true;
    api_.Put(std::move(job));
  }

  void Disturb() {
    const int which = story_.Pick(0, 2);
    TestNode& node = nodes_[which];
    const std::string name(1, static_cast<char>('a' + which));
    const int fault = story_.Pick(0, 19);
    if (fault < 10) return Submit();
    if (fault < 13) {
      story_.Tell("mended " + name);
      node.Mend();
    } else if (fault < 15) {
      story_.Note("lost node", name);
      node.LosePower();
    } else if (fault == 15) {
      story_.Note("lost card", name);
      node.LoseCard(story_.Pick(0, 3));
    } else if (fault == 16 && node.is_up()) {
      story_.Note("drain", name);
      node.Drain();
    } else if (fault == 17) {
      api_.Erase(KeyOfTask(story_.DropJob()));
    } else {
      for (const auto& [pod, process] : std::map(node.processes)) {
        if (!can_fail_.contains(process.job) || !story_.GoesWrong(50)) continue;
        story_.Note("error", pod);
        node.End(pod, 1);
      }
    }
  }

  // The Lease keeps the next leader out until the last one's writes can no longer land.
  void StepController() {
    if (!cache_ && story_.now < starts_at_) return;
    if (!cache_) {
      session_ = kube::Session::Open({}).value();
      cache_.emplace(*session_, "berth",
                     scheduler::Scheduler::Options{.origin = scheduler::Scheduler::Origin::kKubernetes});
      cache_->Lead({.time_left = [] { return Seconds(10); },
                    .serves = [](const std::string& /*ns*/) { return true; },
                    .gang_timeout = Seconds(30),
                    .dead_node_timeout = Seconds(30)});
    }
    session_->loop().Turn({});
    cache_->Step();
    if (!api_.has_cut_off) return;
    story_.Note("crash");
    cache_.reset();
    starts_at_ = story_.now + FaultyApi::kSlowest + Seconds(story_.Pick(1, 10));
  }

  void Work() {
    std::map<std::string, std::vector<std::pair<TestNode*, std::string>>> running;
    for (TestNode& node : nodes_) {
      for (const auto& [pod, process] : node.processes) running[process.job].emplace_back(&node, pod);
    }
    for (auto& [job, task] : story_.tasks) {
      const auto own = running.find(job);
      const size_t count = own == running.end() ? 0 : own->second.size();
      story_.CheckGang(job, count);
      if (count == 0 || !story_.Work(job, count, kTick)) continue;
      for (const auto& [node, pod] : own->second) {
        story_.Note("end", pod);
        ++task.done;
        node->End(pod, 0);
      }
    }
  }

  // It stops early once all is done, and has been for a while.
  void RunFor(Duration time) {
    for (const Time until = story_.now + time; story_.now < until && !FaultStory::has_failed(); story_.now += kTick) {
      jobs_.Step();
      if (has_sets_) sets_.Step();
      if (has_dra_) claims_.Step();
      for (TestNode& node : nodes_) node.Step();
      Work();
      api_.Step();
      StepController();
      if (std::exchange(revision_, api_.revision()) != api_.revision()) changed_at_ = story_.now;
      if (!story_.is_stormy && story_.now > changed_at_ + Seconds(25) && IsOver()) return;
    }
  }

  [[nodiscard]] bool IsOver() const {
    const auto has_ended = [](const Value* object) { return HasFinished(*object); };
    return cache_ && cache_->leader()->informed() && std::ranges::all_of(api_.All("Job"), has_ended) &&
           std::ranges::all_of(api_.All("JobSet"), has_ended) &&
           std::ranges::all_of(api_.All("PyTorchJob"), has_ended) && std::ranges::all_of(api_.All("Pod"), has_ended);
  }

  void CheckBinds() {
    std::vector<FaultStory::Holder> holders;
    for (const Value* pod : api_.All("Pod")) {
      if (HasFinished(*pod) || !HasAllocation(*pod)) continue;
      holders.push_back({LabelOf(*pod, kJobLabel), has_dra_ ? DevicesOf(api_, *pod) : Strings{}});
      if (has_dra_) continue;
      for (const std::string& card : Split(AnnotationOf(*pod, kGpusAnnotation), ','))
        holders.back().cards.push_back((*pod)["spec"]["nodeName"].text() + card);
    }
    story_.CheckHeld(holders);
  }

  FaultStory& story_;
  bool has_sets_;
  bool has_dra_;
  FaultyApi api_{story_};
  TestClaimController claims_{story_, api_};
  TestJobController jobs_{story_, api_};
  TestSetController sets_{story_, api_};
  StringMap kinds_;  // Of the tasks that are sets.
  std::vector<TestNode> nodes_;
  std::set<std::string> can_fail_;  // The jobs that have retries of their own.
  std::shared_ptr<kube::Session> session_;
  std::optional<controller::ClusterCache> cache_;
  Time starts_at_;
  std::int64_t revision_ = 0;
  Time changed_at_;
};

TEST(FaultRuns, OfACluster) {
  const auto counts = PlaySeeds(40, [](FaultStory& story) { ClusterWorld(story, false).Play(); });
  EXPECT_TRUE(counts.contains("bind") && counts.contains("end"));
}

TEST(FaultRuns, OfClaims) {
  const auto counts = PlaySeeds(20, [](FaultStory& story) { ClusterWorld(story, false, true).Play(); });
  EXPECT_TRUE(counts.contains("claim written") && counts.contains("claim taken back") && counts.contains("end"));
}

// Two sets that held each other up would each run in part, which the story's check of gangs finds.
TEST(FaultRuns, OfStagedAndElasticSets) {
  const auto counts = PlaySeeds(20, [](FaultStory& story) { ClusterWorld(story, true).Play(); });
  EXPECT_TRUE(counts.contains("JobSet") && counts.contains("PyTorchJob") && counts.contains("end"));
}

}  // namespace
}  // namespace berth::testing
