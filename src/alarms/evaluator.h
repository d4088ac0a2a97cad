// Evaluates all alarms over all subjects. An alarm stands apart with each subject, whose condition holds if that of any
// of its streams does; or, if it has a grouping, with each group. Filters are matched only when a subject changes.
#pragma once

#include "alarms/alarm_status.h"
#include "alarms/gauges.h"

namespace berth::alarms {

struct AlarmChange {
  std::string alarm;    // Its id().
  std::string subject;  // Or the group: "queue=training".
  std::string about;    // The subject that all of it is, or "".
  AlarmStatus alarm_status;
  NoticeType notice = NoticeType::kNone;
  bool is_gone = false;
};

struct AlarmTotals {
  static constexpr size_t kMaxNamed = 20;

  std::array<std::int64_t, kAlarmStateNames.size()> counts{};
  std::vector<AlarmChange> named;  // The first that are firing, and the first that are pending.
};

class AlarmEvaluator {
 public:
  explicit AlarmEvaluator(Duration period) : period_(period), gauges_(period) {}

  // Requires alarms without a fault. What was known of those that are gone ends with the next round.
  void SetAlarms(std::vector<Alarm> alarms);
  // Before the first round.
  void Restore(const std::string& alarm, const std::string& subject, AlarmStatus alarm_status) {
    loose_[{alarm, subject}] = alarm_status;
  }
  // Requires that every stream has had the sample of this moment. While `lenient`, missing data changes nothing.
  // Returns the changes to standings that last.
  std::vector<AlarmChange> Round(const Subjects& subjects, Time now, bool lenient);
  // For a time in which nothing was watched, which must not count as pending. Returns as Round() does.
  std::vector<AlarmChange> Skip(Duration gap);

  [[nodiscard]] const std::vector<Alarm>& alarms() const { return alarms_; }
  // Of the last round, in the order of alarms().
  [[nodiscard]] const std::vector<AlarmTotals>& totals() const { return totals_; }

 private:
  struct Finding {
    Judgement judgement = Judgement::kNoData;
    float value = NAN;
  };
  struct Group {
    AlarmStatus alarm_status;
    const std::string* about = nullptr;  // In this round; as is the rest.
    bool is_mixed = false;
    std::array<float, Query::kMaxTerms> values{};
    std::array<int, Query::kMaxTerms> counts{};
    std::uint8_t terms = 0;
  };
  struct Rule {
    std::string id;
    std::array<size_t, Query::kMaxTerms> gauges{};
    std::map<std::string, Group> groups;
  };
  struct Watched {
    std::uint64_t version = 0;
    std::vector<const Series*> series;
    std::vector<std::uint8_t> terms;    // By stream and alarm: as bits, those whose filters it passes.
    std::vector<Group*> groups;         // For each of those that is not 0 and has a grouping.
    std::vector<AlarmStatus> statuses;  // By alarm.
  };

  void Link(const std::string& id, const Subject& subject, Watched& watched);
  void Loosen(const std::string& id, Watched& watched);
  AlarmStatus Claim(const std::string& alarm, const std::string& subject);
  void Look(const std::string& id, Watched& watched);
  void Join(Group& group, size_t alarm, std::uint8_t terms, const std::vector<float>& values,
            const std::string& subject) const;
  void JudgeGroups(size_t alarm);
  template <class ValueOf>
  static Finding Judge(const Query& query, std::uint8_t terms, ValueOf value_of);
  void Advance(size_t alarm, AlarmStatus& alarm_status, Finding finding, const std::string& subject,
               const std::string& about, Tick age);

  Duration period_;
  Gauges gauges_;
  std::vector<Alarm> alarms_;
  std::vector<Rule> rules_;
  std::map<std::string, Watched> watched_;
  std::map<std::pair<std::string, std::string>, AlarmStatus>
      loose_;  // Those that last, and have no place at the moment.
  std::vector<AlarmTotals> totals_;
  // Of the round under way.
  Time now_;
  bool lenient_ = false;
  std::vector<std::optional<Finding>> findings_;
  std::vector<AlarmChange> changes_;
};

}  // namespace berth::alarms
