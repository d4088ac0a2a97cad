// What an alarm sends, in the form of each kind of destination.
#pragma once

#include "alarms/alarm_status.h"

namespace berth::alarms {

struct Notice {
  NoticeType type = NoticeType::kFiring;
  AlarmStatus alarm_status;
  bool is_gone = false;
  // What the alarm is about: {name}, and for a job {job, namespace, owner, queue, nodes, gpus, cost, simulated}.
  Value subject;
  std::string key;  // Uniquely identifies the subject.
};

// The HTTP request bodies: one per notice for a webhook, and batched for Slack and Alertmanager.
std::vector<Value> BodiesFor(const Alarm& alarm, Destination::Form form, const std::vector<Notice>& notices, Time now);
// How often firing alerts are resent to Alertmanager, which otherwise expires them.
inline constexpr std::chrono::minutes kAlertRefresh(1);

}  // namespace berth::alarms
