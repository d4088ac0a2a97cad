#include "unit/watched_server.h"

namespace berth::testing {
namespace {

using namespace std::chrono_literals;
using ::testing::HasSubstr;

constexpr const char* kStalled = "GpuMemoryUsage[5m]{instanceId = 'a'}.mean() < 20";

class Alarms : public WatchedServer {
 protected:
  void Watch(const std::string& query, const char* more = "pendingDuration: PT30M") {
    Apply("Alarm", "x",
          fmt::format("{{query: {}, destinations: [{{webhook: 'http://localhost:1'}}], {}}}", ToJson(query), more));
  }

  Value Status() { return cluster->monitor().AlarmStatuses(clock.now).at("x"); }
  std::string State() { return Status()["state"].text(); }

  // "OK_TO_FIRING job/a", for each message since the last call.
  std::string Sent() {
    Strings messages;
    for (history::AlarmStore& book = cluster->monitor().notifications(); !book.NextNotifications().empty();) {
      const history::Notification notification = book.NextNotifications().front();
      last = ParseJson(notification.body).value();
      messages.push_back(last["type"].text() + " " + last[last["job"].is_null() ? "subject" : "job"].text());
      EXPECT_TRUE(book.Remove(notification.number));
    }
    return Join(messages, ", ");
  }

  Value last;
};

TEST_F(Alarms, TheArticlesFiresAfterThirtyMinutesAndNotAtTwentyNineAndClears) {
  Mark("SimulatedNode", "a", "labels", manifest::kPriceLabel, "2");
  Start("train", 4);
  Use("train", "0", "19");
  Watch(kStalled, "pending_duration: PT30M, severity: INFORMATIONAL");
  Pass(29min + 50s);
  EXPECT_EQ(State() + Sent(), "Pending");
  Pass(10s);
  EXPECT_EQ(State() + " " + Sent(), "Firing OK_TO_FIRING job/train");
  EXPECT_EQ(last["owner"].text() + " " + last["cost"].text() + " " + last["severity"].text(), "root 4 INFO");
  Pass(5h);
  EXPECT_EQ(Sent(), "");
  Use("train", "90", "80");
  Pass(10s);
  EXPECT_EQ(State() + " " + Sent(), "OK FIRING_TO_OK job/train");
}

TEST_F(Alarms, AMendedDestinationHearsOfWhatIsFiringAndTheWrongOneIsGivenUp) {
  Start("train", 4);
  Apply("Alarm", "x", fmt::format("{{query: {}, destinations: [{{slack: {{urlFile: /typo}}}}]}}", ToJson(kStalled)));
  Pass(2min);
  Watch(kStalled);
  Pass(10s);
  EXPECT_EQ(Sent(), "OK_TO_FIRING job/train");
  Watch(kStalled, "severity: CRITICAL");
  Pass(10s);
  EXPECT_EQ(Sent(), "");
}

TEST_F(Alarms, AJobThatStallsLaterIsTimedFromWhenItsMeanFalls) {
  Start("train", 4);
  Use("train", "90", "100");
  Watch(kStalled);
  Pass(1h);
  Use("train", "0", "0");
  Pass(4min);
  EXPECT_EQ(State(), "OK");
  Pass(29min + 50s);
  EXPECT_EQ(State(), "Pending");
  Pass(10s);
  EXPECT_EQ(State(), "Firing");
}

TEST_F(Alarms, MissingDataNeitherFiresNorClearsAndStartsThePendingTimeAnew) {
  Start("train", 4);
  Watch(kStalled);
  Pass(25min);
  Use("train", "none", "0");
  Pass(2h);
  EXPECT_EQ(State() + Sent(), "NoData");
  Use("train", "0", "0");
  Pass(29min);
  EXPECT_EQ(State(), "Pending");
  Pass(1min);
  EXPECT_EQ(Sent(), "OK_TO_FIRING job/train");
  Use("train", "none", "0");
  Pass(1h);
  EXPECT_EQ(State() + Sent(), "NoData");
  Use("train", "0", "0");
  Pass(1min);
  EXPECT_EQ(State() + Sent(), "Firing");
}

TEST_F(Alarms, AbsenceCanBeAskedFor) {
  Start("train", 4);
  Use("train", "none", "0");
  Watch("GpuUtilization[5m].absent()", "pendingDuration: 1m");
  Pass(5min);
  EXPECT_EQ(Sent(), "");
  Pass(1min);
  EXPECT_EQ(Sent(), "OK_TO_FIRING job/train");
}

TEST_F(Alarms, ARestartKeepsThePendingTimeAndSendsNothingAnew) {
  Start("train", 4);
  Watch(kStalled);
  Pass(20min);
  clock.now += 3h;
  Restart();
  Pass(9min);
  EXPECT_EQ(State(), "Pending");
  Pass(1min);
  Restart();
  EXPECT_EQ(Sent(), "OK_TO_FIRING job/train");
  Restart();
  Pass(1h);
  EXPECT_EQ(State() + Sent(), "Firing");
}

TEST_F(Alarms, EachJobOfTheQueueHasItsOwnWhichRepeatsAndEndsWithIt) {
  Start("outside");
  AddDefaultQueue(4);
  for (const char* name : {"busy", "idle"}) Start(name);
  Use("busy", "90", "90");
  Watch(R"(GpuUtilization[1m]{queue = "team"}.max() < 5)", "pendingDuration: 5m, repeatNotificationDuration: PT1H");
  Pass(2h);
  EXPECT_EQ(Sent(), "OK_TO_FIRING job/idle, REPEAT job/idle");
  Exit("idle-0", 0);
  Pass(10s);
  EXPECT_EQ(State() + " " + Sent(), "OK FIRING_TO_OK job/idle");
}

TEST_F(Alarms, AGroupIsJudgedAsAWhole) {
  AddDefaultQueue(4);
  for (const char* name : {"busy", "idle"}) Start(name);
  Use("busy", "80", "90");
  Watch(R"(GpuUtilization[1m]{job =~ "bu*|idle"}.groupBy(queue).mean() in (39, 41))", "pendingDuration: 1m");
  Pass(2min);
  EXPECT_EQ(Sent(), "OK_TO_FIRING queue=team");
}

TEST_F(Alarms, OneThatIsRemovedClearsAndOneThatIsSuppressedTellsLater) {
  Start("train", 4);
  const std::string quiet = fmt::format("suppression: {{timeSuppressFrom: '{}', timeSuppressUntil: '{}'}}",
                                        FormatTime(kStart), FormatTime(kStart + 1h));
  Watch(kStalled, quiet.c_str());
  Pass(59min);
  EXPECT_EQ(State() + Sent(), "Firing");
  Pass(1min);
  store.Remove({"Alarm", "", "x"});
  Reconcile();
  Pass(1min);
  EXPECT_EQ(Sent(), "OK_TO_FIRING job/train, FIRING_TO_OK job/train");
}

TEST(Queries, AreWrittenBackAsOciSpellsThem) {
  const alarms::Query query = alarms::ParseQuery(kStalled).value();
  EXPECT_EQ(alarms::FormatQuery(query), R"(GpuMemoryUtilization[5m]{resourceId = "a"}.mean() < 20)");
  EXPECT_EQ(query.warnings.size(), 3);
  const char* two = "GpuPowerDraw[1h].grouping().percentile(0.9) not in (1, 2.5) || Fault[1m].grouping().absent(3h)";
  EXPECT_EQ(alarms::FormatQuery(alarms::ParseQuery(two).value()), two);
}

TEST(Queries, ThatAreWrongSayWhereAndWhy) {
  const auto fault = [](const char* text) { return alarms::ParseQuery(text).error().message; };
  EXPECT_THAT(fault("GpuUtilisation[5m].mean() < 2"), HasSubstr("did you mean \"GpuUtilization\""));
  EXPECT_THAT(fault("GpuUtilization.mean() < 2"), HasSubstr("an interval"));
  EXPECT_THAT(fault("GpuUtilization[5m]{queue = a}.mean() < 2"), HasSubstr("double quotes"));
  EXPECT_THAT(fault("GpuUtilization[5m].mean()"), HasSubstr("a comparison"));
  EXPECT_THAT(fault("GpuUtilization[5m].mean() * 2 < 2"), HasSubstr("no arithmetic"));
  EXPECT_THAT(fault("GpuUtilization[2d].mean() < 2"), HasSubstr("to 1d"));
}

TEST(History, GivesEachStatisticOverShortAndLongWindows) {
  alarms::Series series;
  for (alarms::Tick tick = 0; tick < 20'000; ++tick)
    series.Put(tick, {tick < 19'994 ? 50 : 10.0 * static_cast<double>(tick - 19'994), NAN, NAN, NAN, NAN, NAN});
  const auto value = [&](const std::string& rest) {
    alarms::Gauges gauges(10s);
    const size_t place = gauges.Want(alarms::ParseQuery("GpuUtilization" + rest + " > 0").value().terms.front());
    return gauges.Read(series)[place];
  };
  const std::map<std::string, float> expected{
      {"mean()", 25}, {"min()", 0},        {"max()", 50}, {"sum()", 150},          {"count()", 6}, {"first()", 0},
      {"last()", 50}, {"increment()", 50}, {"rate()", 1}, {"percentile(0.5)", 20}, {"absent()", 0}};
  for (const auto& [statistic, number] : expected) EXPECT_EQ(value("[1m]." + statistic), number) << statistic;
  EXPECT_NEAR(value("[1d].mean()"), 50 - 150.0 / 8640, 0.001);
  EXPECT_EQ(series.Values(alarms::Metric::kCompute, 1'000'000).size(), alarms::Series::kCoarse);
}

}  // namespace
}  // namespace berth::testing
