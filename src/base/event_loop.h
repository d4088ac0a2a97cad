// Calls back, on one thread, when a descriptor is ready or a time has come.
#pragma once

#include <cstdint>
#include <functional>
#include <map>

#include "base/clock.h"
#include "base/file.h"

namespace berth::inline base {

// The time since boot. It never jumps, and keeps counting while the machine is suspended.
Duration Uptime();

class EventLoop {
 public:
  EventLoop();

  // Calls `on_ready` when `fd` has any of the epoll `events`. Replaces any earlier watch on the same descriptor.
  void Watch(int fd, std::uint32_t events, std::function<void(std::uint32_t)> on_ready);
  void Unwatch(int fd);

  void After(Duration delay, const void* owner, std::function<void()> action);
  // Cancels the timers that After() set for this owner.
  void Forget(const void* owner);

  // Waits for a ready descriptor or a due timer, at most for the given time, then runs all callbacks that are due.
  void Turn(Duration patience);

 private:
  Fd epoll_;
  std::map<int, std::function<void(std::uint32_t)>> watchers_;
  std::multimap<Duration, std::pair<const void*, std::function<void()>>> timers_;
};

}  // namespace berth::inline base
