// While a VirtualWorld exists, it supplies its thread's clock, randomness, HTTP client and log, so that the cluster
// controller runs unchanged in a simulation.
#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "base/clock.h"

namespace berth::net {
class HttpClient;
}

namespace berth::inline base {

class EventLoop;

class VirtualWorld : public Clock {
 public:
  VirtualWorld() { current_ = this; }
  VirtualWorld(const VirtualWorld&) = delete;
  VirtualWorld& operator=(const VirtualWorld&) = delete;
  ~VirtualWorld() override { current_ = nullptr; }

  // This thread's VirtualWorld, or null outside a simulation.
  static VirtualWorld* current() { return current_; }

  virtual std::uint32_t Roll() = 0;
  virtual void Log(std::string_view message) = 0;
  virtual std::unique_ptr<net::HttpClient> Connect(EventLoop& loop) = 0;

 private:
  static inline thread_local VirtualWorld* current_ = nullptr;
};

}  // namespace berth::inline base
