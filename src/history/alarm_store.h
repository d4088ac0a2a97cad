// The alarm state that survives a restart: which alarms are pending or firing, and the undelivered notifications. Both
// are written in one transaction, so a notification is neither lost nor created twice. Thread-safe.
#pragma once

#include <mutex>

#include "base/clock.h"
#include "document/value.h"
#include "store/database.h"

namespace berth::history {

inline constexpr std::int64_t kAlarmsFormat = 1;

struct Notification {
  std::int64_t number = 0;  // Sequence number, assigned when the notification is stored.
  std::string alarm;        // The alarm's name.
  std::string destination;  // As JSON. Notifications to the same destination are delivered in order.
  std::string body;
  Time written;
  std::int64_t tries = 0;
};

class AlarmStore {
 public:
  using Key = std::pair<std::string, std::string>;  // An alarm's id, and the subject that it is about.

  // Falls back to an in-memory database if `path` is empty or unusable.
  explicit AlarmStore(const std::string& path);

  std::map<Key, Value> Statuses();
  // The time of the last Write().
  Time LastRound();
  // A null status deletes its record. Of over 10,000 notifications for one destination, the oldest are dropped.
  Status Write(const std::map<Key, Value>& statuses, const std::vector<Notification>& notifications, Time now);

  // The oldest undelivered notification for each destination.
  std::vector<Notification> NextNotifications();
  Status Remove(std::int64_t number);
  // Drops the notifications of this alarm to all other destinations.
  void KeepOnly(const std::string& alarm, const Strings& destinations);
  void NoteFailure(std::int64_t number, const std::string& error);
  // Undelivered notifications as {alarm, count, error}, keyed by "ALARM FORM", where FORM is the destination's type.
  std::map<std::string, Value> Backlog();

 private:
  std::vector<Value> Rows(const std::string& sql);

  std::mutex mutex_;
  store::Database database_;
};

}  // namespace berth::history
