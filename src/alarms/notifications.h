// What an alarm sends, in the form of each kind of destination.
#pragma once

#include "alarms/alarm_status.h"

namespace berth::alarms {

struct Notice {
  NoticeType type = NoticeType::kFiring;
  AlarmStatus alarm_status;
  bool is_gone = false;
  // {name}, and for a job {job, namespace, owner, queue, nodes, gpus, cost, simulated}.
  Value subject;
  std::string key;  // Tells its subject from all others.
};

// The bodies of the requests: one for each notice to a webhook, and fewer to the others.
std::vector<Value> BodiesFor(const Alarm& alarm, Destination::Form form, const std::vector<Notice>& notices, Time now);
// Alertmanager forgets an alert that it is not told of again.
inline constexpr std::chrono::minutes kAlertRefresh(1);

}  // namespace berth::alarms
