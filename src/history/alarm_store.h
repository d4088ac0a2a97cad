// What alarms must not forget at a restart: which are pending or firing, and what has yet to be delivered. Both are
// written together, so a message is neither lost nor made twice. Any thread may call.
#pragma once

#include <mutex>

#include "base/clock.h"
#include "document/value.h"
#include "store/database.h"

namespace berth::history {

inline constexpr std::int64_t kAlarmsFormat = 1;

struct Notification {
  std::int64_t number = 0;  // Given when it is written.
  std::string alarm;        // Its name.
  std::string destination;  // As JSON. Those of one are delivered in order.
  std::string body;
  Time written;
  std::int64_t tries = 0;
};

class AlarmStore {
 public:
  using Key = std::pair<std::string, std::string>;  // An alarm's id, and a subject.

  // See OpenRecordsOrForget().
  explicit AlarmStore(const std::string& path);

  std::map<Key, Value> Statuses();
  // Of the last Write().
  Time LastRound();
  // A null standing is removed. Of over 10,000 notifications for one destination, the oldest are dropped.
  Status Write(const std::map<Key, Value>& statuses, const std::vector<Notification>& notifications, Time now);

  // The first of each destination.
  std::vector<Notification> NextNotifications();
  Status Remove(std::int64_t number);
  // Drops the notifications of this alarm to all other destinations.
  void KeepOnly(const std::string& alarm, const Strings& destinations);
  void NoteFailure(std::int64_t number, const std::string& error);
  // By alarm and the form of the destination, with a blank between: {alarm, count, error}.
  std::map<std::string, Value> Backlog();

 private:
  std::vector<Value> Rows(const std::string& sql);

  std::mutex mutex_;
  store::Database database_;
};

}  // namespace berth::history
