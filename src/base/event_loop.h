// Calls back, on one thread, when a descriptor is ready or a time has come.
#pragma once

#include <cstdint>
#include <functional>
#include <map>

#include "base/clock.h"
#include "base/file.h"

namespace berth::inline base {

// Since the machine started. It never jumps, and goes on while the machine sleeps.
Duration Uptime();

class EventLoop {
 public:
  EventLoop();

  // `events` are epoll's. A later call for the same descriptor replaces this one.
  void Watch(int fd, std::uint32_t events, std::function<void(std::uint32_t)> on_ready);
  void Unwatch(int fd);

  void After(Duration delay, const void* owner, std::function<void()> action);
  // Drops the actions that were given with this owner.
  void Forget(const void* owner);

  // Waits until something is due, but no longer than `patience`, and does all that is.
  void Turn(Duration patience);

 private:
  Fd epoll_;
  std::map<int, std::function<void(std::uint32_t)>> watchers_;
  std::multimap<Duration, std::pair<const void*, std::function<void()>>> timers_;
};

}  // namespace berth::inline base
