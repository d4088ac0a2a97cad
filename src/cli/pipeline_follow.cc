#include "cli/pipeline_follow.h"

#include <thread>

#include "api/pipeline_kinds.h"
#include "base/printable.h"
#include "cli/targets.h"
#include "client/watch.h"
#include "report/pipeline_cells.h"
#include "report/workload_state.h"

namespace berth::cli {
namespace {

// A throttled watch of a run. A run with many steps changes constantly, and must not use much of the server's time.
class RunWatch {
 public:
  RunWatch(const client::Address& address, const ObjectKey& key, const std::string& uid)
      : watch_(address, key, uid, client::Watch::Pods::kInclude), key_(key) {}

  // Calls `meanwhile` repeatedly until the next event. `meanwhile` returns the delay before its next call.
  Result<client::WatchEvent> Next(const std::function<Result<Duration>()>& meanwhile) {
    constexpr std::int64_t kMillisecondsPerStep = 1;
    while (true) {
      const Duration pause = BERTH_TRY(meanwhile());
      if (const Duration rest = next_ - SystemClock().Now(); rest > Duration(0)) {
        std::this_thread::sleep_for(std::min(rest, pause));
      } else if (auto event = BERTH_TRY(watch_.Next(pause))) {
        if (event->object.is_null()) return Fail("{} was deleted", key_.Title());
        next_ = SystemClock().Now() + Duration(kMillisecondsPerStep * std::ssize(event->pods));
        return std::move(*event);
      }
    }
  }

 private:
  client::Watch watch_;
  ObjectKey key_;
  Time next_;
};

// Describes the step's state for a progress line; "" if it is not worth printing.
std::string ProgressOf(const Value& step, Time now) {
  const Value& status = step["status"];
  if (!status["cachedFrom"].is_null()) return "cached, from step/" + status["cachedFrom"].text();
  const std::string place = status["node"].is_null()
                                ? ""
                                : fmt::format(" on {}{}", status["node"].text(),
                                              status["gpus"].is_null() ? "" : ", GPU " + status["gpus"].text());
  if (HasSucceeded(step))
    return fmt::format("succeeded{}{}", status["startTime"].is_null() ? "" : " in " + report::RunTimeOf(step, now),
                       place);
  if (HasFinished(step)) return "failed: " + status["message"].text();
  if (report::StateOf(step) == "Running")
    return fmt::format("running{}{}", place, status["tries"].AsInt() > 1 ? ", try " + status["tries"].text() : "");
  return status["waiting"].is_null() || status["waiting"]["brief"].IsTrue() ? "" : report::Explain(step, now);
}

Status PrintLastOutput(const client::Address& address, const Value& step) {
  constexpr int kLines = 10;
  const client::Client client = BERTH_TRY(client::Client::Connect(address));
  const auto printer =
      LogPrinter::For(address, {.container = kStepContainer, .tail = kLines, .fd = STDERR_FILENO, .prefix = "  | "});
  for (const Value& pod : BERTH_TRY(FetchPods(client, step))) {
    if (KeyOf(pod).name == step["status"]["pod"].text()) BERTH_TRY(printer->Open(pod));
  }
  return printer->Finish();
}

}  // namespace

Result<Value> FollowRun(const client::Address& address, const ObjectKey& key, const std::string& uid) {
  constexpr int kMaxFailuresShown = 3;
  RunWatch watch(address, key, uid);
  // The last state printed, by step. For a wait only the reason is compared, since its numbers change with other jobs.
  StringMap told;
  for (int failures = 0;;) {
    const auto [run, steps] = BERTH_TRY(watch.Next([] { return Seconds(60); }));
    const Time now = SystemClock().Now();
    const Value& waiting = run["status"]["waiting"];
    if (steps.empty() && !waiting.is_null() && !waiting["brief"].IsTrue() &&
        std::exchange(told[""], waiting["message"].text()) != waiting["message"].text())
      Tell(report::Explain(run, now));
    for (const Value& step : steps) {
      const std::string news = IsOutdated(step, RetriesOf(run)) ? "" : ProgressOf(step, now);
      const std::string state = report::StateOf(step);
      const std::string summary =
          state + (state == "Running" ? "" : report::CauseOf(step).reason) + step["status"]["tries"].text();
      if (news.empty() || std::exchange(told[KeyOf(step).name], summary) == summary) continue;
      Print(PrintableLine(step["spec"]["path"].text() + ": " + news) + "\n");
      if (state == "Failed" && ++failures <= kMaxFailuresShown) static_cast<void>(PrintLastOutput(address, step));
    }
    if (IsOver(run)) return run;
  }
}

Status PrintLogsOfRun(client::Client& client, const Value& run, LogPrinter::Style style, bool follows) {
  style.name_pods = true;
  const auto printer = LogPrinter::For(client.address(), std::move(style));
  RunWatch watch(client.address(), KeyOf(run), UidOf(run));
  for (std::set<std::string> done;;) {
    const auto [seen, steps] = BERTH_TRY(watch.Next([&] { return printer->Poll(); }));
    for (const Value& step : steps) {
      const std::string& job = step["status"]["job"].text();
      const bool has_output = !step["status"]["pod"].is_null() || step["status"]["tries"].AsInt() > 1;
      if (!has_output || done.contains(job)) continue;
      if (HasFinished(step)) done.insert(job);
      for (Value& pod : BERTH_TRY(FetchPods(client, step))) {
        Annotate(pod, LogPrinter::kTitleAnnotation, step["spec"]["path"].text());
        BERTH_TRY(printer->Open(pod));
        BERTH_TRY(follows ? printer->Observe(pod) : printer->Finish());
      }
    }
    if (!follows || IsOver(seen)) return printer->Finish();
  }
}

}  // namespace berth::cli
