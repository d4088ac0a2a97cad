// The UsageStore's record of ended Jobs.
#include "document/json.h"
#include "history/usage_store.h"

namespace berth::history {

Status UsageStore::WriteNotes() {
  for (const JobNote& note : notes_) {
    BERTH_TRY(database_.Run(
        "INSERT INTO jobs VALUES (?, ?, ?, ?, ?, ?, json_patch('{}', ?7)) ON CONFLICT DO UPDATE SET "
        "noted = iif(excluded.has_ended, excluded.noted, noted), has_ended = max(has_ended, excluded.has_ended), "
        "peak_host = max(peak_host, excluded.peak_host), "
        "body = json_patch(json_patch(body, excluded.body), iif(body ->> 'startTime' < excluded.body ->> 'startTime', "
        "json_object('startTime', body ->> 'startTime'), '{}'))",
        {note.uid, note.job.ns, note.job.name,
         std::to_string(note.ended.value_or(SystemClock().Now()).time_since_epoch().count()), note.ended ? "1" : "0",
         std::to_string(note.peak_host_memory), ToJson(note.fields)}));
  }
  return {};
}

Status UsageStore::TidyJobs(Time before) {
  return database_.Run(
      "DELETE FROM jobs WHERE noted < max(? + 0, coalesce((SELECT noted FROM jobs ORDER BY noted DESC LIMIT 1 OFFSET "
      "250000), 0))",
      {std::to_string(before.time_since_epoch().count())});
}

Result<Value> UsageStore::Answer(const PastJobsRequest& question) {
  constexpr std::int64_t kMaxListed = 10'000;
  const std::string sql = fmt::format(
      "SELECT json_patch(body, (SELECT json_object('namespace', jobs.ns, 'name', jobs.name, 'uid', uid, "
      "'peakHostMemoryBytes', nullif(peak_host, 0), 'peakGpuMemoryBytes', nullif(CAST(max(most_memory) AS INTEGER), "
      "0), "
      "'gpuSecondsHeld', round(total(gpus * (ended - started)) / 1e3, 3), "
      "'cost', round(sum(gpus * (ended - started) * price) / 3.6e6, 4)) "
      "FROM spells WHERE job_id = jobs.ns || '/job/' || jobs.name || ' ' || uid)) FROM jobs "
      "WHERE has_ended AND noted >= ?1 AND ?2 IN ('', ns) AND {} AND ?4 IN ('', body ->> 'user') "
      "ORDER BY noted DESC, rowid DESC LIMIT ?5",
      question.name.empty() ? "?3 = ''" : "name = ?3");
  Value items = Value::List();
  BERTH_TRY(database_.Run(sql,
                          {std::to_string(question.from_ms), question.ns, question.name, question.user,
                           std::to_string(std::clamp<std::int64_t>(question.limit, 0, kMaxListed))},
                          [&](std::string_view text) { items.Append(ParseJson(text).value_or(Value())); }));
  return Value::Map({{"items", std::move(items)}});
}

}  // namespace berth::history
