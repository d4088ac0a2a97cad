#include "report/runs.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <functional>

#include "base/clock.h"
#include "report/table.h"

namespace berth::report {
namespace {

// Formats a wait in hours at most, never in days, so that waits compare at a glance.
std::string FormatWait(const Value& seconds) {
  const double number = NumberIn(seconds);
  if (number >= 3600) return fmt::format("{:.1f} h", number / 3600);
  return number >= 60 ? fmt::format("{:.0f} min", number / 60) : fmt::format("{:.0f} s", number);
}

std::string FormatPercent(const Value& number) { return number.is_null() ? "" : number.text() + "%"; }
std::string FormatHours(const Value& number) {
  return fmt::format("{:.{}f}", NumberIn(number), NumberIn(number) < 100 ? 1 : 0);
}

std::string DescribeBill(const Value& run, const std::string& name) {
  for (const Value& bill : run["nodeGroups"].items()) {
    if (bill["name"].text() != name) continue;
    return fmt::format("{} for {} h of {}{}", bill["cost"].is_null() ? "no price" : "$" + bill["cost"].text(),
                       FormatHours(bill["nodeHours"]), Count(bill["machines"].AsInt(), "machine"),
                       bill["preempted"].AsInt() > 0 ? ", " + bill["preempted"].text() + " preempted" : "");
  }
  return "";
}

// The indexes of the teams or sizes with the most GPU hours, in their original order.
std::vector<size_t> GroupsShown(const Value& groups) {
  constexpr size_t kMaxShown = 30;
  std::vector<size_t> shown(groups.items().size());
  for (size_t i = 0; i < shown.size(); ++i) shown[i] = i;
  std::ranges::stable_sort(shown, std::greater(), [&](size_t i) { return NumberIn(groups.items()[i]["gpuHours"]); });
  shown.resize(std::min(shown.size(), kMaxShown));
  std::ranges::sort(shown);
  return shown;
}

}  // namespace

bool IsFill(const Value& run) { return !run["placed"].is_null(); }
double NumberIn(const Value& number) { return std::strtod(number.text().c_str(), nullptr); }
std::string LabelOfGroup(const Value& group) { return group["name"].text().empty() ? "(none)" : group["name"].text(); }

std::vector<Strings> TabulateRuns(const std::vector<Value>& runs) {
  std::vector<Strings> rows;
  const auto add = [&](std::string heading, const std::function<std::string(const Value&)>& cell) {
    Strings row{std::move(heading)};
    for (const Value& run : runs) row.push_back(cell(run));
    if (std::ranges::count(row, "") < std::ssize(runs)) rows.push_back(std::move(row));
  };
  const auto plain = [&](std::string heading, const char* key) {
    add(std::move(heading), [&](const Value& run) { return run[key].text(); });
  };
  plain("RUN", "name");
  plain("Nodes", "nodes");
  plain("GPUs", "gpus");
  plain("Jobs", "jobs");
  plain("Jobs placed", "placed");
  plain("Jobs finished", "finished");
  add("GPUs allocated", [](const Value& run) { return FormatPercent(run["allocatedPercent"]); });
  if (IsFill(runs.front())) return rows;
  add("  while jobs wait", [](const Value& run) { return FormatPercent(run["allocatedPercentWhileJobsWait"]); });
  for (const auto& [heading, key] : {std::pair("Mean wait", "mean"),
                                     {"Median wait", "median"},
                                     {"99th percentile", "p99"},
                                     {"Longest wait", "longest"}})
    add(heading, [member = key](const Value& run) { return FormatWait(run["waitSeconds"][member]); });
  add("Evictions", [](const Value& run) { return run["evictions"].text(); });
  std::map<std::string, bool> reasons;
  for (const Value& run : runs) {
    for (const Value::Key& reason : run["evictionsByReason"].keys()) reasons[reason.name] = true;
  }
  for (const auto& entry : reasons)
    add("  " + entry.first, [&](const Value& run) { return run["evictionsByReason"][entry.first].text(); });
  add("Useful GPU hours", [](const Value& run) { return FormatHours(run["usefulGpuHours"]); });
  if (!reasons.empty()) {
    add("GPU hours lost to evictions", [](const Value& run) {
      return fmt::format("{} ({}%)", FormatHours(run["lostGpuHours"]), run["lostPercent"].text());
    });
  }
  add("Arrived within quota", [](const Value& run) { return run["withinQuota"]["jobs"].text(); });
  for (const auto& [heading, key] : {std::pair("  99% started within", "p99"), {"  all started within", "longest"}})
    add(heading, [member = key](const Value& run) {
      return run["withinQuota"].is_null() ? "" : FormatWait(run["withinQuota"]["waitSeconds"][member]);
    });
  add("Short of fair shares", [](const Value& run) { return FormatPercent(run["shortOfFairPercent"]); });
  add("Slowest decision", [](const Value& run) { return run["slowestDecisionMs"].text() + " ms"; });
  add("Cost of node groups", [](const Value& run) { return run["cost"].is_null() ? "" : "$" + run["cost"].text(); });
  std::map<std::string, bool> groups;
  for (const Value& run : runs) {
    for (const Value& group : run["nodeGroups"].items()) groups[group["name"].text()] = true;
  }
  for (const auto& entry : groups)
    add("  " + entry.first, [&](const Value& run) { return DescribeBill(run, entry.first); });
  add("All done after",
      [](const Value& run) { return FormatDuration(Seconds(std::llround(NumberIn(run["spanSeconds"])))); });
  add("Start estimates given", [](const Value& run) {
    return run["estimates"].is_null() ? ""
                                      : run["estimates"]["given"].text() + " of " + run["estimates"]["asked"].text();
  });
  for (const auto& [heading, key] : {std::pair("  median error", "medianErrorSeconds"),
                                     {"  90th percentile", "p90ErrorSeconds"},
                                     {"  median wait of those jobs", "medianWaitSeconds"}})
    add(heading, [member = key](const Value& run) {
      return run["estimates"]["given"].AsInt() == 0 ? "" : FormatWait(run["estimates"][member]);
    });
  return rows;
}

std::vector<Strings> TabulateGroups(const std::vector<Value>& runs, const char* list) {
  std::vector<Strings> rows{{std::string_view(list) == "teams" ? "TEAM" : "SIZE", "RUN", "JOBS", "GPU HOURS",
                             "MEAN WAIT", "MEDIAN", "P99", "LONGEST", "EVICTIONS"}};
  Strings names;
  for (const Value& run : runs) {
    for (const size_t i : GroupsShown(run[list])) {
      if (!Contains(names, run[list].items()[i]["name"].text())) names.push_back(run[list].items()[i]["name"].text());
    }
  }
  for (const std::string& name : names) {
    for (const Value& run : runs) {
      const auto group =
          std::ranges::find(run[list].items(), name, [](const Value& each) { return each["name"].text(); });
      if (group == run[list].items().end()) continue;
      const Value& waits = (*group)["waitSeconds"];
      const bool any = (*group)["finished"].AsInt() > 0;
      Strings& row = rows.emplace_back(Strings{LabelOfGroup(*group), run["name"].text(), (*group)["jobs"].text(),
                                               FormatHours((*group)["gpuHours"])});
      for (const char* key : {"mean", "median", "p99", "longest"})
        row.push_back(any ? FormatWait(waits[key]) : "never");
      row.push_back((*group)["evictions"].text());
    }
  }
  for (Strings& row : rows) {
    if (runs.size() == 1) row.erase(row.begin() + 1);
  }
  return rows;
}

Strings DescribeRefusals(const std::vector<Value>& runs) {
  Strings lines;
  for (const Value& run : runs) {
    if (run["firstRefusal"].text().empty()) continue;
    lines.push_back(fmt::format("{}{} could not run, and the waits leave them out. The first is {}",
                                runs.size() > 1 ? run["name"].text() + ": " : "",
                                Count(run["jobs"].AsInt() - run["finished"].AsInt(), "job"),
                                run["firstRefusal"].text()));
  }
  return lines;
}

std::string FormatRuns(const std::vector<Value>& runs) {
  const Value& first = runs.front();
  if (IsFill(first) && runs.size() == 1) {
    return fmt::format("Simulated {}: placed {} of {}, and allocated {} of {} GPUs ({}%).\n",
                       Count(first["nodes"].AsInt(), "node"), first["placed"].text(),
                       Count(first["jobs"].AsInt(), "job"), first["allocatedGpus"].text(), first["gpus"].text(),
                       first["allocatedPercent"].text());
  }
  std::vector<Strings> figures = TabulateRuns(runs);
  figures.front().front() = "SIMULATED";
  std::string text = FormatTable(figures);
  if (IsFill(first)) return text;
  text += "\n" + FormatTable(TabulateGroups(runs, "sizes"));
  if (first["teams"].items().size() > 1) text += "\n" + FormatTable(TabulateGroups(runs, "teams"));
  for (const std::string& line : DescribeRefusals(runs)) text += "\n" + FormatTable({{line}});
  return text;
}

}  // namespace berth::report
