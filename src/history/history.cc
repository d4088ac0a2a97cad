#include "history/history.h"

#include <algorithm>
#include <array>

#include "base/log.h"
#include "document/json.h"
#include "history/records.h"

namespace berth::history {
namespace {

constexpr std::int64_t kApplicationId = 0x62727469;
constexpr std::int64_t kMaxRuns = 250'000;
constexpr Duration kRunsKeptFor = std::chrono::days(90);
constexpr const char* kRunsTable =
    "CREATE TABLE runs (number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, ended INTEGER NOT NULL, body TEXT NOT "
    "NULL)";
constexpr std::array<std::string_view, 3> kEndings{"ranItsCourse", "cutShort", "evicted"};

std::int64_t Milliseconds(Time time) { return time.time_since_epoch().count(); }

Value Encode(const PastRun& run) {
  const auto& [resources, cards, share, link, isolation, user, suspect, rules, constraints, fabric, networked, claims] =
      run.demand;
  Strings tolerated;
  for (const Toleration& toleration : rules.tolerations) tolerated.push_back(toleration.key);
  return Value::Map(
      {{"id", run.id},
       {"owner", run.owner},
       {"user", run.user},
       {"workload", run.of.id},
       {"title", run.of.title},
       {"namespace", run.of.ns},
       {"queue", run.of.queue},
       {"priority", run.of.priority},
       {"podPriority", std::min(run.of.pod_priority, std::max<std::int64_t>(run.of.preemptor_priority_cap, 0))},
       {"mayPreempt", run.of.may_preempt},
       {"arrival", run.of.arrival},
       {"kin", run.of.similarity_key},
       {"endless", run.of.is_service},
       {"limitMs", run.of.limit.count()},
       {"sinceMs", Milliseconds(run.of.since)},
       {"startedMs", Milliseconds(run.started)},
       {"endedMs", Milliseconds(run.ended)},
       {"ending", kEndings[static_cast<size_t>(run.ending)]},
       {"cpuMilli", AmountOf(resources, kCpu)},
       {"memoryBytes", AmountOf(resources, kMemory)},
       {"gpus", cards},
       {"milliGpus", run.milli_gpus},
       {"shareBytes", share.memory.value},
       {"shareMilli", share.fraction.value},
       {"link", link >= Link::kNvLink     ? "nvlink"
                : link == Link::kNumaNode ? "numa"
                                          : ""},
       {"selector", Describe(rules.selector)},
       {"tolerates", Value::Of(tolerated)}});
}

PastRun Decode(const Value& record) {
  const auto number = [&](const char* key) { return record[key].AsInt(); };
  const auto text = [&](const char* key) { return record[key].text(); };
  const auto time = [&](const char* key) { return Time(Duration(number(key))); };
  PastRun run{.id = text("id"),
              .owner = text("owner"),
              .user = number("user"),
              .of = {.id = text("workload"),
                     .title = text("title"),
                     .ns = text("namespace"),
                     .queue = text("queue"),
                     .priority = number("priority"),
                     .pod_priority = number("podPriority"),
                     .arrival = number("arrival"),
                     .since = time("sinceMs"),
                     .limit = Duration(number("limitMs")),
                     .similarity_key = text("kin"),
                     .is_service = record["endless"].IsTrue(),
                     .may_preempt = record["mayPreempt"].IsTrue()},
              .demand = {.resources = {{kCpu, number("cpuMilli")}, {kMemory, number("memoryBytes")}},
                         .cards = number("gpus"),
                         .share = {{number("shareBytes")}, {number("shareMilli")}},
                         .rules = {.selector = ParseSelector(text("selector")).value_or(Selector{})}},
              .milli_gpus = number("milliGpus"),
              .started = time("startedMs"),
              .ended = time("endedMs")};
  if (!text("link").empty()) run.demand.link = text("link") == "nvlink" ? Link::kNvLink : Link::kNumaNode;
  for (const std::string& key : record["tolerates"].AsStrings()) run.demand.rules.tolerations.push_back({key, true});
  const auto* ending = std::ranges::find(kEndings, text("ending"));
  if (ending != kEndings.end()) run.ending = static_cast<PastRun::Ending>(ending - kEndings.begin());
  return run;
}

}  // namespace

Result<History> History::Open(const std::string& path) {
  return History(BERTH_TRY(
      OpenRecords(path, {kApplicationId, kHistoryFormat, {kRunsTable, "CREATE INDEX runs_by_end ON runs (ended)"}})));
}

void History::Add(const std::vector<PastRun>& runs) {
  const Status written = Transact(database_, [&] { return Write(runs); });
  if (!std::exchange(failing_, !written) && !written)
    LogWarning("the history will lack some jobs: " + written.error().message);
}

Status History::Write(const std::vector<PastRun>& runs) {
  for (const PastRun& run : runs) {
    BERTH_TRY(database_.Run("INSERT OR IGNORE INTO runs (id, ended, body) VALUES (?, ?, ?)",
                            {run.id, std::to_string(Milliseconds(run.ended)), ToJson(Encode(run))}));
  }
  BERTH_TRY(database_.Run("DELETE FROM runs WHERE ended < ?",
                          {std::to_string(Milliseconds(runs.back().ended - kRunsKeptFor))}));
  BERTH_TRY(
      database_.Run("DELETE FROM runs WHERE number <= (SELECT max(number) FROM runs) - ?", {std::to_string(kMaxRuns)}));
  return {};
}

Status History::ForEach(std::int64_t most, const std::function<void(PastRun)>& visit) {
  return database_.Run("SELECT body FROM runs WHERE number > (SELECT max(number) FROM runs) - ? ORDER BY number",
                       {std::to_string(most)}, [&](std::string_view body) {
                         if (const auto record = ParseJson(body)) visit(Decode(*record));
                       });
}

}  // namespace berth::history
