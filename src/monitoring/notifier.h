// Delivers the notifications of an AlarmStore on its own thread. A notification stays in the store until it is
// accepted, and is retried with backoff for a day. If berth is killed after sending one but before removing it, it is
// sent again with the same id.
#pragma once

#include <atomic>
#include <thread>

#include "history/alarm_store.h"
#include "net/http_client.h"

namespace berth::monitoring {

class Notifier {
 public:
  // The store must outlive the notifier.
  explicit Notifier(history::AlarmStore& store) : store_(store) {}
  Notifier(const Notifier&) = delete;
  Notifier& operator=(const Notifier&) = delete;
  ~Notifier();

  // Signals that the store has new notifications. The first call starts the thread.
  void Wake();

 private:
  void Work();
  Status Send(net::HttpClient& http, const history::Notification& notification);
  void Conclude(const history::Notification& notification, int status, const std::string& error);

  history::AlarmStore& store_;
  Fd wakeup_;
  std::atomic<bool> stopping_ = false;
  std::map<std::string, Duration> busy_until_;  // By destination: the uptime before which nothing is sent to it.
  std::thread thread_;
};

}  // namespace berth::monitoring
