// The state of one alarm for one subject (a job or node): OK, Pending until its condition has held long enough, then
// Firing. Missing data is a state of its own: it restarts the pending time, and neither fires nor clears.
#pragma once

#include "alarms/alarm.h"

namespace berth::alarms {

// Alarm states, ordered from best to worst.
enum class AlarmState : std::uint8_t { kOk, kNoData, kPending, kFiring };
inline constexpr std::array<std::string_view, 4> kAlarmStateNames{"OK", "NoData", "Pending", "Firing"};

// The result of evaluating a query. Across several streams, the highest value wins.
enum class Judgement : std::uint8_t { kNoData, kClear, kBreach };

enum class NoticeType : std::uint8_t { kNone, kFiring, kRepeat, kCleared };

struct AlarmStatus {
  AlarmState state = AlarmState::kOk;
  bool is_told = false;  // The destinations were notified that the alarm is firing.
  float value = NAN;
  Time since;  // When the condition began to hold.
  Time told;

  // Whether this status must be persisted across a restart.
  [[nodiscard]] bool lasts() const { return is_told || state >= AlarmState::kPending; }

  // Updates the state and returns the notification to send. `sampled` is the start of the latest sample's period.
  NoticeType Advance(const Alarm& alarm, Judgement judgement, Time sampled, Time now) {
    if (judgement != Judgement::kBreach) {
      state = judgement == Judgement::kClear ? AlarmState::kOk : AlarmState::kNoData;
      return judgement == Judgement::kClear && std::exchange(is_told, false) ? NoticeType::kCleared : NoticeType::kNone;
    }
    if (!lasts()) since = sampled;
    state = is_told || now - since >= alarm.pending ? AlarmState::kFiring : AlarmState::kPending;
    const bool is_due = !is_told || (alarm.repeat > Duration(0) && now - told >= alarm.repeat);
    if (state == AlarmState::kPending || !is_due || (now >= alarm.quiet_from && now < alarm.quiet_until))
      return NoticeType::kNone;
    told = now;
    return std::exchange(is_told, true) ? NoticeType::kRepeat : NoticeType::kFiring;
  }
};

}  // namespace berth::alarms
