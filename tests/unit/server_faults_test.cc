// One server's loops in a seeded world that goes wrong.
#include "unit/fault_story.h"
#include "unit/test_server.h"

namespace berth::testing {
namespace {

// A machine whose processes end when the world says so, and whose news of that comes late or twice.
class FaultyRunner final : public runtime::Runner {
 public:
  struct Process {
    FaultStory::Holder of;
    Time stops_at = kFarFuture;
    std::optional<runtime::Journal> journal;
    Time heard_at;
  };

  explicit FaultyRunner(FaultStory& story) : story_(story) {}

  void Expect(const std::string& /*uid*/) override {}
  void SetDeadline(const std::string& /*uid*/, Seconds /*deadline*/) override {}
  bool Ensure(const std::string& uid, const std::function<Result<runtime::Launch>()>& make_launch) override {
    if (!processes.contains(uid) && !make_launch) return false;
    watched.insert(uid);
    if (processes.contains(uid)) return true;
    const auto launch = make_launch();
    Process& process = processes[uid];
    if (!launch || story_.GoesWrong(5)) {
      End(process, 125, "StartError");
      return true;
    }
    for (const std::string& entry : launch->programs.front().env) {
      const Strings sides = Split(entry, '=');
      if (sides[0] == "JOB") process.of.job = sides[1];
      if (sides[0] == "BERTH_GPU_UUIDS") process.of.cards = Split(sides[1], ',');
    }
    story_.Note("start", process.of.job);
    return true;
  }
  void Stop(const std::string& uid, runtime::StopManner manner) override {
    Time& at = processes.at(uid).stops_at;
    at = std::min(at, story_.now + Seconds(manner != runtime::StopManner::kKill && story_.GoesWrong(50) ? 30 : 0));
  }
  std::vector<std::pair<std::string, runtime::Journal>> TakeEnded() override {
    std::vector<std::pair<std::string, runtime::Journal>> ended;
    for (const auto& [uid, process] : processes) {
      if (process.journal && process.heard_at <= story_.now && (watched.erase(uid) > 0 || story_.GoesWrong(1)))
        ended.emplace_back(uid, *process.journal);
    }
    return ended;
  }
  void Discard(const std::string& uid) override {
    EXPECT_TRUE(!processes.contains(uid) || processes.at(uid).journal) << "the files of a running pod were removed";
  }
  Terminals LookAtTerminals() override { return {}; }
  [[nodiscard]] const std::string& boot_id() const override { return boot; }

  void End(Process& process, int code, const char* reason) {
    story_.Note(reason, process.of.job);
    process.journal = runtime::Journal{.end = {{code, story_.now, reason}}};
    process.heard_at = story_.now + Seconds(story_.GoesWrong(20) ? 40 : 0);
  }

  std::map<std::string, Process> processes;
  std::set<std::string> watched;
  std::string boot = "boot";

 private:
  FaultStory& story_;
};

class ServerWorld {
 public:
  explicit ServerWorld(FaultStory& story) : story_(story) {
    for (Value& object : story.MakeQueues()) Put(std::move(object));
    Put(MakeObject(
        "NodeGroup", "spot",
        fmt::format("spec: {{maxNodes: 3, idleTime: 1m, preemptible: true, provider: {{simulated: {{bootTime: 30s, "
                    "stock: {}, preemptAfter: 5m}}}}, template: {{spec: {{gpuModel: L40S, gpus: 4}}}}}}",
                    story.Pick(0, 3))));
    PutNodes();
    EXPECT_TRUE(store_.Commit());
    store_.at_risk = [this] {
      if (story_.GoesWrong(2)) throw Crash{};
    };
  }

  void Play() {
    constexpr int kFaultySteps = 30;
    story_.is_stormy = true;
    for (int step = 0; step < kFaultySteps && !FaultStory::has_failed(); ++step) {
      store_.disk_full = story_.GoesWrong(8);
      Try([&] { Disturb(); });
      RunFor(Seconds(story_.Pick(0, 40)));
    }
    story_.is_stormy = store_.disk_full = false;
    RunFor(FaultStory::kLongestPart + Seconds(10));
    Try([&] { PutNodes(); });
    for (int minutes = 0; minutes < 12 * 60 && !IsOver() && !FaultStory::has_failed(); ++minutes) RunFor(Seconds(60));
    if (!FaultStory::has_failed()) CheckEnd();
  }

 private:
  struct Crash {};
  using Processes = std::vector<FaultyRunner::Process*>;

  void Put(Value object) {
    if (const auto old = store_.Get(KeyOf(object))) object.At("metadata").At("uid") = UidOf(*old);
    Annotate(object, kUserAnnotation, "0:0");
    Annotate(object, kArrivalAnnotation, std::to_string(store_.revision()));
    store_.Put(std::move(object));
  }
  void PutNode(const std::string& name, int gpus, const char* labels = "") {
    Put(MakeObject("SimulatedNode", name,
                   fmt::format("metadata: {{labels: {{{}}}}}, spec: {{gpuModel: L40S, gpus: {}}}", labels, gpus)));
  }
  void PutNodes() {
    for (const char* name : {"a", "b"}) PutNode(name, 4);
  }

  // As a request to the server, which is started if it is down.
  void Try(const std::function<void()>& change) {
    try {
      if (!cluster_) {
        runner_.watched.clear();
        cluster_.emplace(store_, runner_, story_,
                         standalone::LocalCluster::Options{.monitor = {"", Seconds(60), false}});
      }
      change();
      const bool is_stored = cluster_->Reconcile().has_value();
      if (!is_stored) story_.Note("full disk");
      if (is_stored && !submitted_.empty()) story_.tasks.at(submitted_).is_owed = true;
    } catch (const Crash&) {
      story_.Note("crash");
      cluster_.reset();
      store_.RollBack();
    }
    submitted_.clear();
  }

  void Submit() {
    Value job = story_.MakeJob(300, true);
    submitted_ = KeyOf(job).name;
    const Value toleration = Value::Map({{"key", kPreemptibleLabel}, {"operator", "Exists"}});
    if (story_.Pick(0, 1) == 0) job.At("spec").At("template").At("spec").At("tolerations").Append(toleration);
    Put(std::move(job));
  }

  void Disturb() {
    const std::string node = story_.Pick(0, 1) == 0 ? "a" : "b";
    const int fault = story_.Pick(0, 20);
    if (fault < 10) return Submit();
    if (fault < 13) return PutNodes();
    if (fault == 13) {
      story_.Note("lost node", node);
      store_.Remove({"SimulatedNode", "", node});
    } else if (fault == 14) {
      story_.Note("lost card", node);
      PutNode(node, story_.Pick(1, 3));
    } else if (fault == 15) {
      story_.Note("drain", node);
      PutNode(node, 4, "berth.dev/drain: 'true'");
    } else if (fault == 16) {
      store_.Remove({"Job", "default", story_.DropJob()});
    } else {
      const bool reboots = fault == 17;
      for (auto& [uid, process] : runner_.processes) {
        if (!process.journal && (reboots || story_.GoesWrong(20)))
          runner_.End(process, 137, reboots ? "Lost" : "Error");
      }
      if (!reboots) return;
      story_.Note("reboot");
      runner_.boot += "+";
      throw Crash{};
    }
  }

  // By job.
  std::map<std::string, Processes> CheckAlive() {
    std::map<std::string, Processes> alive;
    std::vector<FaultStory::Holder> holders;
    for (auto& [uid, process] : runner_.processes) {
      if (process.journal) continue;
      alive[process.of.job].push_back(&process);
      holders.push_back(process.of);
    }
    story_.CheckHeld(holders);
    for (const auto& [job, task] : story_.tasks) story_.CheckGang(job, alive.contains(job) ? alive.at(job).size() : 0);
    return alive;
  }

  Time NextEvent(const std::map<std::string, Processes>& alive) {
    Time next = cluster_ ? cluster_->next_wake() : story_.now + Seconds(story_.Pick(1, 20));
    for (const auto& [job, own] : alive)
      next = story_.IsWhole(job, own.size()) ? std::min(next, story_.now + story_.tasks.at(job).left) : next;
    for (const auto& [uid, process] : runner_.processes) {
      const bool is_unheard = process.heard_at > story_.now && runner_.watched.contains(uid);
      next = std::min(next, !process.journal ? process.stops_at : is_unheard ? process.heard_at : next);
    }
    return next;
  }

  void RunFor(Duration time) {
    constexpr int kMaxAtOneTime = 1000;
    const Time until = story_.now + time;
    for (int at_one_time = 0; !FaultStory::has_failed(); ++at_one_time) {
      ASSERT_LT(at_one_time, kMaxAtOneTime) << "progress: the server spins";
      const auto alive = CheckAlive();
      const Time next = NextEvent(alive);
      const Duration passed = std::clamp(next, story_.now, until) - story_.now;
      at_one_time = passed > Duration(0) ? 0 : at_one_time;
      story_.now += passed;
      for (const auto& [job, own] : alive) Work(job, own, passed);
      if (next > until) return static_cast<void>(CheckAlive());
      Try([] {});
    }
  }

  void Work(const std::string& job, const Processes& own, Duration passed) {
    const bool is_done = story_.Work(job, own.size(), passed);
    for (FaultyRunner::Process* process : own) {
      if (is_done) {
        ++story_.tasks.at(job).done;
        runner_.End(*process, 0, "Completed");
      } else if (process->stops_at <= story_.now) {
        runner_.End(*process, 143, "Stopped");
      }
    }
  }

  std::int64_t CountOf(const char* kind) {
    std::int64_t count = 0;
    store_.ForEach(kind, "", [&](const Value& object) { count += HasFinished(object) ? 0 : 1; });
    return count;
  }
  bool IsOver() { return CountOf("GpuMachine") == 0 && CountOf("Job") == 0 && CountOf("Pod") == 0; }

  void CheckEnd() {
    for (const auto& [name, task] : story_.tasks)
      story_.CheckOutcome(name, store_.Get({"Job", "default", name}).value_or(Value()));
    EXPECT_TRUE(CheckAlive().empty()) << "progress: a process runs on";
    EXPECT_EQ(CountOf("GpuMachine") + CountOf("SimulatedNode"), 2) << "machine: one is leaked";
    FaultStory::CheckQuotaIsFree(cluster_->scheduler().engine());
  }

  FaultStory& story_;
  FailingStore store_{story_};
  FaultyRunner runner_{story_};
  std::optional<standalone::LocalCluster> cluster_;
  std::string submitted_;  // In the request under way.
};

TEST(FaultRuns, OfOneServer) {
  const auto counts = PlaySeeds(40, [](FaultStory& story) { ServerWorld(story).Play(); });
  EXPECT_TRUE(counts.contains("start") && counts.contains("Completed"));
}

}  // namespace
}  // namespace berth::testing
