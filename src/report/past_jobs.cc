#include "report/past_jobs.h"

#include "document/figures.h"
#include "report/table.h"
#include "report/workload_state.h"

namespace berth::report {

Cells CostCellsOf(const Value& record) {
  const auto cell = [&](const char* key, const char* format, double unit) {
    return record[key].is_null() ? "" : fmt::format(fmt::runtime(format), FigureIn(record[key]) / unit);
  };
  return {{"GPU-HOURS", cell("gpuSecondsHeld", "{:.2f}", 3600)},
          {"COST", cell("cost", "${:.2f}", 1)},
          {"GPU-MEMORY", cell("peakGpuMemoryBytes", "{:.0f}Mi", 1 << 20)},
          {"MEMORY", cell("peakHostMemoryBytes", "{:.0f}Mi", 1 << 20)}};
}

std::string FormatPastJobs(const std::vector<Value>& records, bool has_namespaces, bool is_wide) {
  constexpr size_t kLongestCommand = 60;
  std::vector<Strings> rows;
  for (const Value& record : records) {
    const auto ended = ParseTime(record["endTime"].text());
    Cells cells{{"NAME", record["name"].text()},
                {"STATUS", record["state"].text()},
                {"EXIT", record["exitCode"].text()},
                {"USER", record["user"].text()},
                {"QUEUE", record["queue"].text()},
                {"ENDED", record["endTime"].text()},
                {"TIME", ended ? AgeOf(record["startTime"], *ended) : ""}};
    if (has_namespaces) cells.emplace(cells.begin(), "NAMESPACE", record["namespace"].text());
    std::ranges::move(CostCellsOf(record), std::back_inserter(cells));
    cells.emplace_back("REASON", record["reason"].text());
    if (is_wide)
      cells.insert(cells.end(), {{"NODES", record["nodes"].text()},
                                 {"FOLDER", record["folder"].text()},
                                 {"MESSAGE", record["message"].text()}});
    const std::string& command = record["command"].text();
    cells.emplace_back("COMMAND", is_wide || command.size() <= kLongestCommand
                                      ? command
                                      : command.substr(0, command.rfind(' ', kLongestCommand)) + " ...");
    if (rows.empty()) rows.push_back(KeysOf(cells));
    Strings& row = rows.emplace_back();
    for (auto& [heading, cell] : cells) row.push_back(std::move(cell));
  }
  return FormatTable(rows);
}

}  // namespace berth::report
