#include "standalone/server/own_clock.h"

#include <utility>

#include "base/event_loop.h"
#include "base/log.h"

namespace berth::standalone {
namespace {

constexpr std::chrono::minutes kLongestStep(1);

}  // namespace

OwnClock::OwnClock() : booted_(SystemClock().Now() - Uptime()) {}

Time OwnClock::Now() const {
  const Time system = SystemClock().Now();
  const Duration up = Uptime();
  const Duration jump = system - (booted_ + up);
  if (std::chrono::abs(jump) <= kLongestStep) {
    if (std::exchange(is_apart_, false)) LogInfo("the system's time agrees with berth's again");
    booted_ = system - up;
  } else if (!std::exchange(is_apart_, true)) {
    LogWarning(fmt::format(
        "the system's time has jumped {} by {}, and berth keeps its own; if the new time is right, restart the server",
        jump > Duration(0) ? "ahead" : "back", FormatDuration(std::chrono::round<Seconds>(std::chrono::abs(jump)))));
  }
  return booted_ + up;
}

}  // namespace berth::standalone
