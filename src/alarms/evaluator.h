// Evaluates all alarms over all subjects. An alarm has one status per subject, or per group if its query groups. A
// subject breaches if any of its streams does. Filters are matched only when a subject changes.
#pragma once

#include "alarms/alarm_status.h"
#include "alarms/gauges.h"

namespace berth::alarms {

struct AlarmChange {
  std::string alarm;    // Alarm::id().
  std::string subject;  // The subject's id, or a group such as "queue=training".
  std::string about;    // The one subject that all the streams belong to, or "".
  AlarmStatus alarm_status;
  NoticeType notice = NoticeType::kNone;
  bool is_gone = false;
};

struct AlarmTotals {
  static constexpr size_t kMaxNamed = 20;

  std::array<std::int64_t, kAlarmStateNames.size()> counts{};
  std::vector<AlarmChange> named;  // The first kMaxNamed firing subjects, and as many pending ones.
};

class AlarmEvaluator {
 public:
  explicit AlarmEvaluator(Duration period) : period_(period), gauges_(period) {}

  // Requires valid alarms. The statuses of removed alarms are cleared in the next round.
  void SetAlarms(std::vector<Alarm> alarms);
  // Restores a persisted status. Call before the first round.
  void Restore(const std::string& alarm, const std::string& subject, AlarmStatus alarm_status) {
    loose_[{alarm, subject}] = alarm_status;
  }
  // Requires that every stream has its current sample. While `lenient`, missing data changes no persisted status.
  // Returns the status changes that must be persisted.
  std::vector<AlarmChange> Round(const Subjects& subjects, Time now, bool lenient);
  // Excludes a gap in monitoring from the time that alarms have been pending. Returns changes as Round() does.
  std::vector<AlarmChange> Skip(Duration gap);

  [[nodiscard]] const std::vector<Alarm>& alarms() const { return alarms_; }
  // The last round's totals, in the order of alarms().
  [[nodiscard]] const std::vector<AlarmTotals>& totals() const { return totals_; }

 private:
  struct Finding {
    Judgement judgement = Judgement::kNoData;
    float value = NAN;
  };
  struct Group {
    AlarmStatus alarm_status;
    const std::string* about = nullptr;  // A subject in the group. This and the fields below reset each round.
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
    std::vector<std::uint8_t> terms;    // Per stream and alarm: a bitmask of the terms whose filters match.
    std::vector<Group*> groups;         // One per nonzero entry of `terms` whose alarm groups.
    std::vector<AlarmStatus> statuses;  // Indexed like alarms_.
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
      loose_;  // Persisted statuses not attached to a subject or group at the moment, by alarm id and subject.
  std::vector<AlarmTotals> totals_;
  // State of the round in progress.
  Time now_;
  bool lenient_ = false;
  std::vector<std::optional<Finding>> findings_;
  std::vector<AlarmChange> changes_;
};

}  // namespace berth::alarms
