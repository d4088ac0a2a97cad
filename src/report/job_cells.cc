#include "report/job_cells.h"

#include "api/object.h"
#include "workloads/sweep.h"

namespace berth::report {

std::string FormatProgress(const Value& job) {
  const Value& status = job["status"];
  std::string text = fmt::format("{}/{}", status["succeeded"].AsInt(), job["spec"]["completions"].AsInt(1));
  if (job["spec"]["backoffLimitPerIndex"].is_null()) return text;
  if (const std::int64_t running = status["ready"].AsInt()) text += fmt::format(",running:{}", running);
  if (const int failed = workloads::IndexSet::Read(status["failedIndexes"].text()).size())
    text += fmt::format(",failed:{}", failed);
  return text;
}

Cells JobCellsOf(const Value& job, Time now) {
  const Value& status = job["status"];
  const Value& pod = job["spec"]["template"]["spec"];
  const auto start = ParseTime(status["startTime"].text());
  const Value& end = status[status["lastPodEndTime"].is_null() ? "endTime" : "lastPodEndTime"];
  const Duration latest = start ? std::max(ParseTime(end.text()).value_or(now) - *start, Duration(0)) : Duration(0);
  const Seconds earlier(status[kSecondsRun].AsInt());
  std::string priority = LabelOf(job, kPriorityClassLabel);
  if (priority.empty())
    priority = (pod["priorityClassName"].is_null() ? pod["priority"] : pod["priorityClassName"]).text();
  return {{"TIME", start || earlier > Seconds(0) ? FormatDuration(latest + earlier) : ""},
          {"EXIT", status["exitCode"].text()},
          {"PRIORITY", priority},
          {"PLACE", status["place"].text()}};
}

}  // namespace berth::report
