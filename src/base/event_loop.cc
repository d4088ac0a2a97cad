#include "base/event_loop.h"

#include <sys/epoll.h>

#include <algorithm>
#include <array>
#include <ctime>

#include "base/virtual_world.h"

namespace berth::inline base {

Duration Uptime() {
  if (const VirtualWorld* world = VirtualWorld::current()) return world->Now().time_since_epoch();
  timespec now{};
  clock_gettime(CLOCK_BOOTTIME, &now);
  return Seconds(now.tv_sec) + std::chrono::floor<Duration>(std::chrono::nanoseconds(now.tv_nsec));
}

EventLoop::EventLoop() : epoll_(epoll_create1(EPOLL_CLOEXEC)) {}

void EventLoop::Watch(int fd, std::uint32_t events, std::function<void(std::uint32_t)> on_ready) {
  epoll_event event{.events = events, .data = {.fd = fd}};
  const bool is_new = watchers_.insert_or_assign(fd, std::move(on_ready)).second;
  epoll_ctl(epoll_.get(), is_new ? EPOLL_CTL_ADD : EPOLL_CTL_MOD, fd, &event);
}

void EventLoop::Unwatch(int fd) {
  if (watchers_.erase(fd) > 0) epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, fd, nullptr);
}

void EventLoop::After(Duration delay, const void* owner, std::function<void()> action) {
  timers_.emplace(Uptime() + delay, std::pair(owner, std::move(action)));
}

void EventLoop::Forget(const void* owner) {
  std::erase_if(timers_, [&](const auto& timer) { return timer.second.first == owner; });
}

void EventLoop::Turn(Duration patience) {
  if (!timers_.empty()) patience = std::min(patience, timers_.begin()->first - Uptime());
  std::array<epoll_event, 64> ready;
  const int count = epoll_wait(epoll_.get(), ready.data(), ready.size(),
                               static_cast<int>(std::clamp<Duration>(patience, Duration(0), Seconds(3600)).count()));
  for (int i = 0; i < count; ++i) {
    const auto watcher = watchers_.find(ready[i].data.fd);
    // The callback is copied, since it may unwatch itself.
    if (watcher != watchers_.end()) std::function(watcher->second)(ready[i].events);
  }
  const Duration now = Uptime();
  for (size_t most = timers_.size(); most > 0 && !timers_.empty() && timers_.begin()->first <= now; --most)
    timers_.extract(timers_.begin()).mapped().second();
}

}  // namespace berth::inline base
