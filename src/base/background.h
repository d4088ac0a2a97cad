// Work that may take seconds runs on a thread of its own, so that an event loop can go on.
#pragma once

#include <future>
#include <thread>

#include "base/event_loop.h"

namespace berth::inline base {

// Runs `work` on a detached thread. Unlike std::async, nothing waits for the thread, so `work` must own all it uses.
template <class Work>
auto StartDetached(Work work) {
  std::packaged_task<std::invoke_result_t<Work>()> task(std::move(work));
  auto result = task.get_future();
  std::thread(std::move(task)).detach();
  return result;
}

// Whether the future has a result ready. Waits for one until Uptime() reaches `until`.
template <class T>
bool HasResult(const std::future<T>& result, Duration until = {}) {
  return result.valid() && result.wait_for(std::max(until - Uptime(), Duration(0))) == std::future_status::ready;
}

}  // namespace berth::inline base
