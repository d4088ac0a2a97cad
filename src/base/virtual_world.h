// While one exists, its thread takes the time, chance and HTTP from it, and logs to it. So a cluster's controller runs
// unchanged in a simulation.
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

  // Null in the real world.
  static VirtualWorld* current() { return current_; }

  virtual std::uint32_t Roll() = 0;
  virtual void Log(std::string_view message) = 0;
  virtual std::unique_ptr<net::HttpClient> Connect(EventLoop& loop) = 0;

 private:
  static inline thread_local VirtualWorld* current_ = nullptr;
};

}  // namespace berth::inline base
