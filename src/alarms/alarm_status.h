// How one alarm stands with one subject: OK, then pending while its condition has not held for long enough, then
// firing. Missing data is a state of its own. It starts the pending time anew, and neither fires nor clears.
#pragma once

#include "alarms/alarm.h"

namespace berth::alarms {

// From the best to the worst.
enum class AlarmState : std::uint8_t { kOk, kNoData, kPending, kFiring };
inline constexpr std::array<std::string_view, 4> kAlarmStateNames{"OK", "NoData", "Pending", "Firing"};

enum class Judgement : std::uint8_t { kNoData, kClear, kBreach };  // Of several streams, the highest counts.

enum class NoticeType : std::uint8_t { kNone, kFiring, kRepeat, kCleared };

struct AlarmStatus {
  AlarmState state = AlarmState::kOk;
  bool is_told = false;  // Its destinations take it to be firing.
  float value = NAN;
  Time since;  // Since when its condition holds.
  Time told;

  // Whether a restart must know of it.
  [[nodiscard]] bool lasts() const { return is_told || state >= AlarmState::kPending; }

  // `sampled` is where the period of the latest sample began.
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
