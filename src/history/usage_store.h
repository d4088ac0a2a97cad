// What each run of a pod has held and used, in intervals of up to an hour. After three days, those of one day become
// one. It keeps 400 days, and at most a million intervals.
#pragma once

#include <cmath>

#include "base/clock.h"
#include "document/value.h"
#include "store/database.h"

namespace berth::history {

inline constexpr std::int64_t kUsageFormat = 1;

// Whose a run is, and what it has.
struct UsageLabels {
  std::string run;     // See RunIdOf().
  std::string job_id;  // Tells its job from others of that name.
  std::string ns;
  std::string job;  // "job/train"
  std::string queue;
  std::string user;
  std::string model;
  double gpus = 0;
  double price = NAN;        // For one card and hour.
  double card_memory = NAN;  // Only if it has one whole card, which a part might stand in for.
};

struct UsageInterval {
  Time start;
  Time end;
  double measured = 0;  // Both in GPU-seconds.
  double used = 0;
  double most_memory = 0;
};

struct UsageQuestion {
  std::string by;  // queue, user, job, model or namespace
  Time from;
  Time until;
  std::string ns;  // Each is empty for all.
  std::string user;
};

class UsageStore {
 public:
  // See OpenRecordsOrForget().
  explicit UsageStore(const std::string& path);

  // These wait for Commit(). An interval replaces that of its run with the same start. Cut() drops what is after `end`.
  void Put(const UsageLabels& usage_labels, const UsageInterval& interval) {
    unwritten_[{usage_labels.run, interval.start}] = {usage_labels, interval};
  }
  void Cut(const std::string& run, Time end) { cuts_.emplace_back(run, end); }
  // What cannot be written is kept for the next time, within bounds.
  void Commit(Time now);

  // Of the last commit before it was opened.
  [[nodiscard]] Time last_kept() const { return last_kept_; }
  std::optional<UsageInterval> LastOf(const std::string& run);
  // NaN if none of its cards has a price.
  double CostOf(const std::string& job_id);
  // {rows, timeline, small}; see docs/cost.md. The last has the jobs that used little of a whole card.
  Result<Value> Answer(const UsageQuestion& question);

 private:
  Status Write(Time now);
  Status Tidy(Time now);
  Result<Value> Rows(const std::string& sql, const UsageQuestion& question);

  store::Database database_;
  std::map<std::pair<std::string, Time>, std::pair<UsageLabels, UsageInterval>> unwritten_;
  std::vector<std::pair<std::string, Time>> cuts_;
  Time last_kept_;
  Time next_tidying_;
  bool failing_ = false;
};

}  // namespace berth::history
