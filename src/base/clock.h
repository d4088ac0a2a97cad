// Times and durations. Code that needs the current time takes a Clock, so that tests can control it.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/result.h"

namespace berth::inline base {

using Duration = std::chrono::milliseconds;
using Seconds = std::chrono::seconds;
using Time = std::chrono::sys_time<Duration>;

inline constexpr Time kFarFuture = Time::max();

class Clock {
 public:
  virtual ~Clock() = default;
  [[nodiscard]] virtual Time Now() const = 0;
};

class SystemClock final : public Clock {
 public:
  [[nodiscard]] Time Now() const override;
};

// RFC 3339 in UTC, to the second, as Kubernetes writes it.
std::string FormatTime(Time time);
std::optional<Time> ParseTime(std::string_view text);

enum class Zone : std::uint8_t { kUtc, kLocal };
// As ParseTime(), and also takes "2027-01-31", "2027-01-31 08:00" and "2027-01-31T08:00:30", in the zone given.
Result<Time> ParseDate(std::string_view text, Zone zone);

// Parses text such as "90s", "1h30m", "7d" or "500ms", and Slurm's "12:00:00" and "2-00:00". A bare number is refused,
// since tools disagree on its unit.
Result<Duration> ParseDuration(std::string_view text);
// Rewrites Slurm's M, M:S, H:M:S, D-H, D-H:M or D-H:M:S as "2d12h". Empty for any other text.
std::string FromSlurmTime(std::string_view text);
// Formats a duration in its two largest units: "45s", "3m20s", "2d4h".
std::string FormatDuration(Duration duration);

inline double SecondsIn(std::chrono::duration<double> duration) { return duration.count(); }

// For poll(): the milliseconds from `now` to `until`, up to an hour; or -1 for kFarFuture.
int PollTimeout(Time now, Time until);

// The pause after a number of failures in a row: one second, doubling up to five minutes.
Duration Backoff(std::int64_t failures);

}  // namespace berth::inline base
