#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "api/allocation.h"
#include "unit/watched_server.h"
#include "workloads/notebook.h"

namespace berth::testing {
namespace {

using namespace std::chrono_literals;
using ::testing::HasSubstr;

// Its queue takes cards back after an hour, with 15 minutes of notice. The test is the server of notebook `lab`.
class Idle : public WatchedServer {
 protected:
  Idle() {
    AddDefaultQueue(8);
    Mark("ClusterQueue", "team", "annotations", manifest::kIdleAfterAnnotation, "1h");
  }

  void OpenLab() {
    Apply("Notebook", "lab", "{POD}");
    Mark("Notebook", "lab", "annotations", kUserAnnotation, FormatUser({geteuid(), getegid()}));
    listener_ = Fd(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0));
    sockaddr_un address{.sun_family = AF_UNIX};
    cluster->notebook_folders().SocketOf(Get("Notebook", "lab")).copy(address.sun_path, sizeof address.sun_path - 1);
    ASSERT_TRUE(cluster->notebook_folders().Make(Get("Notebook", "lab")));
    unlink(address.sun_path);
    ASSERT_EQ(bind(listener_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address), 0);
    ASSERT_EQ(listen(listener_.get(), 100), 0);
  }

  // Pods end when they are told to.
  void Live(Duration duration) {
    for (const Time until = clock.now + duration; clock.now < until;) {
      Pass(10s);
      for (Fd call; (call = Fd(accept4(listener_.get(), nullptr, nullptr, SOCK_NONBLOCK))).get() >= 0;) {
        std::string request(200, ' ');
        if (read(call.get(), request.data(), request.size()) <= 0) continue;
        const std::string answer = "HTTP/1.1 200 OK\r\n\r\n" + kernels;
        send(call.get(), answer.data(), answer.size(), MSG_NOSIGNAL);
      }
      for (const std::string& uid : std::exchange(runner.stopping, {}))
        runner.pods.at(uid).journal = runtime::Journal{.end = {{143, clock.now, "Stopped"}}};
      Reconcile();
    }
  }

  bool IsLabStopped() { return workloads::IsStopped(Get("Notebook", "lab")); }
  std::string WarningOf(const char* kind, const char* name) {
    const std::string* warning = cluster->WarningOf({kind, "default", name});
    return warning != nullptr ? *warning : "";
  }
  std::int64_t Reclaimed() { return cluster->monitor().idle().reclaimed(); }

  std::string kernels = R"([{"execution_state": "idle", "last_activity": "1", "connections": 0}])";

 private:
  Fd listener_;
};

TEST_F(Idle, ANotebookWithAFiveHourCellAndNoBrowserLives) {
  OpenLab();
  kernels = R"([{"execution_state": "busy", "last_activity": "1", "connections": 0}])";
  Live(5h);
  EXPECT_EQ(Pods() + WarningOf("Notebook", "lab"), "lab-0:Running");
}

TEST_F(Idle, ANotebookWithAnIdleKernelAndABusyCardLives) {
  OpenLab();
  Use("lab", "60", "50", "Notebook");
  Live(5h);
  EXPECT_EQ(Pods() + WarningOf("Notebook", "lab"), "lab-0:Running");
}

TEST_F(Idle, ANotebookLivesWhileItsTerminalPrintsOrItsStateIsNotKnown) {
  OpenLab();
  for (int line = 0; line < 6; ++line) {
    runner.terminals[UidOf(Get("Pod", "lab-0"))].mark = std::to_string(line);
    Live(30min);
  }
  Use("lab", "none", "0", "Notebook");
  Live(2h);
  Use("lab", "0", "0", "Notebook");
  kernels = "<html>";
  Live(2h);
  EXPECT_EQ(Pods(), "lab-0:Running");
}

TEST_F(Idle, ANotebookLivesWhileASilentCommandRunsAndGetsAFullPeriodAfterIt) {
  OpenLab();
  Activity& terminal = runner.terminals[UidOf(Get("Pod", "lab-0"))];
  terminal.is_busy = true;
  Live(5h);
  terminal.is_busy = false;
  Live(59min);
  EXPECT_FALSE(IsLabStopped());
  Live(2min);
  EXPECT_TRUE(IsLabStopped());
}

TEST_F(Idle, AnIdleNotebookIsWarnedAndStopsAndTheWaitingJobGetsItsCard) {
  Start("busy", 3);
  Use("busy", "90", "90");
  OpenLab();
  Start("next");
  const std::string card = ReadAllocation(Get("Pod", "lab-0"))->cards.front().uuid;
  Live(44min);
  EXPECT_EQ(WarningOf("Notebook", "lab"), "");
  Live(15min);
  EXPECT_THAT(WarningOf("Notebook", "lab"), HasSubstr("it is stopped at"));
  EXPECT_FALSE(IsLabStopped());
  Live(2min);
  EXPECT_EQ(AnnotationOf(Get("Notebook", "lab"), kStopCauseAnnotation), "Idle: its GPUs were idle for 1h");
  EXPECT_EQ(ReadAllocation(Get("Pod", "next-0"))->cards.front().uuid, card);
}

TEST_F(Idle, WaitingDoesNotCountAndARestartedNotebookGetsAFullPeriod) {
  Start("busy", 4);
  Use("busy", "90", "90");
  OpenLab();
  Live(3h);
  Exit("busy-0", 0);
  for (int life = 0; life < 2; ++life) {
    Live(59min);
    EXPECT_FALSE(IsLabStopped());
    Live(2min);
    EXPECT_TRUE(IsLabStopped());
    Value lab = Get("Notebook", "lab");
    RemoveAnnotation(lab, workloads::kStoppedAnnotation);
    store.Put(std::move(lab));
    Reconcile();
    OpenLab();
  }
}

TEST_F(Idle, AJobThatWorksAfterItsWarningStays) {
  Start("train");
  Live(59min);
  EXPECT_THAT(WarningOf("Job", "train"), HasSubstr("loses them"));
  Use("train", "50", "0");
  Live(10s);
  Use("train", "0", "0");
  Live(30min);
  EXPECT_EQ(WarningOf("Job", "train"), "");
  EXPECT_EQ(Reclaimed(), 0);
}

TEST_F(Idle, OnlyForOthersTakesNoMoreThanTheyNeedAndTheJobGoesToTheBack) {
  Mark("ClusterQueue", "team", "annotations", manifest::kIdleWhenAnnotation, "others-wait");
  for (const char* name : {"first", "second"}) {
    Start(name, 2);
    Live(1min);
  }
  Start("huge", 5);
  Live(3h);
  EXPECT_EQ(Reclaimed(), 0);
  Start("next", 2);
  Use("next", "90", "90");
  Live(10s);
  EXPECT_EQ(Pods(), "first-0:Failed first-1:Pending huge-0:Pending next-0:Running second-0:Running");
  EXPECT_EQ(Reclaimed(), 1);
}

TEST_F(Idle, OnlyForOthersTakesNothingThatWouldNotLetThemStart) {
  AddDefaultQueue(3);
  Mark("ClusterQueue", "team", "annotations", manifest::kIdleAfterAnnotation, "1h");
  Mark("ClusterQueue", "team", "annotations", manifest::kIdleWhenAnnotation, "others-wait");
  const auto start = [&](const char* name, int priority, const char* limits) {
    Apply("Job", name,
          fmt::format("{{template: {{spec: {{priority: {}, containers: [{{name: c, command: [x], resources: {{limits: "
                      "{{{}}}}}}}]}}}}}}",
                      priority, limits));
  };
  start("busy", 0, "nvidia.com/gpu: 1, cpu: 40");
  Use("busy", "90", "90");
  start("important", 10, "nvidia.com/gpu: 1");
  start("idle", 0, "nvidia.com/gpu: 1");
  start("outranked", 0, "nvidia.com/gpu: 2");
  start("over-quota", 10, "nvidia.com/gpu: 3");
  start("short-of-cpu", 0, "nvidia.com/gpu: 1, cpu: 40");
  Live(3h);
  EXPECT_EQ(Reclaimed(), 0);
  Exit("busy-0", 0);
  Live(20s);
  EXPECT_EQ(Reclaimed(), 2) << "now the two idle jobs are all that is in over-quota's way";
  EXPECT_THAT(Pods(), HasSubstr("over-quota-0:Running"));
}

TEST_F(Idle, ALocalQueueCanOptOutAndADeploymentIsLeftAlone) {
  Apply("Deployment", "serve", "{replicas: 1, POD}");
  Live(2h);
  Mark("LocalQueue", "default", "annotations", manifest::kIdleAfterAnnotation, "never");
  Start("train");
  Live(2h);
  EXPECT_EQ(Reclaimed(), 0);
  EXPECT_EQ(cluster->monitor().jobs().size(), 2);
}

}  // namespace
}  // namespace berth::testing
