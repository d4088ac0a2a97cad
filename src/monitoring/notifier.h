// Delivers the notifications of an AlarmStore, on a thread of its own. A notification stays in the store until it is
// accepted, and is tried less and less often for a day. If berth is killed between the two, it is sent again with the
// same id.
#pragma once

#include <atomic>
#include <thread>

#include "history/alarm_store.h"
#include "net/http_client.h"

namespace berth::monitoring {

class Notifier {
 public:
  // It must outlive the notifier.
  explicit Notifier(history::AlarmStore& book) : book_(book) {}
  Notifier(const Notifier&) = delete;
  Notifier& operator=(const Notifier&) = delete;
  ~Notifier();

  // For when the store has new notifications. The first call starts the thread.
  void Wake();

 private:
  void Work();
  Status Send(net::HttpClient& http, const history::Notification& notification);
  void Conclude(const history::Notification& notification, int status, const std::string& error);

  history::AlarmStore& book_;
  Fd wakeup_;
  std::atomic<bool> stopping_ = false;
  std::map<std::string, Duration> busy_until_;  // By destination.
  std::thread thread_;
};

}  // namespace berth::monitoring
