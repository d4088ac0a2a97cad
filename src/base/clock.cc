#include "base/clock.h"

#include <algorithm>
#include <array>
#include <ctime>

#include "base/text.h"
#include "base/virtual_world.h"

namespace berth::inline base {
namespace {

struct Unit {
  std::string_view suffix;
  std::int64_t milliseconds;
};
constexpr std::array<Unit, 5> kUnits{{{"d", 86'400'000}, {"h", 3'600'000}, {"m", 60'000}, {"s", 1000}, {"ms", 1}}};
constexpr std::string_view kDigits = "0123456789";

}  // namespace

Time SystemClock::Now() const {
  if (const VirtualWorld* world = VirtualWorld::current()) return world->Now();
  return std::chrono::floor<Duration>(std::chrono::system_clock::now());
}

std::string FormatTime(Time time) {
  const std::time_t seconds = std::chrono::floor<Seconds>(time).time_since_epoch().count();
  std::tm parts{};
  gmtime_r(&seconds, &parts);
  return fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}Z", parts.tm_year + 1900, parts.tm_mon + 1, parts.tm_mday,
                     parts.tm_hour, parts.tm_min, parts.tm_sec);
}

std::optional<Time> ParseTime(std::string_view text) {
  const std::string terminated(text);
  std::tm parts{};
  const char* rest = strptime(terminated.c_str(), "%Y-%m-%dT%H:%M:%S", &parts);
  if (rest == nullptr) return std::nullopt;
  Duration fraction{};
  if (*rest == '.') {
    ++rest;
    for (int place = 100; *rest >= '0' && *rest <= '9'; place /= 10) fraction += Duration((*rest++ - '0') * place);
  }
  rest = strptime(rest, "%z", &parts);
  if (rest == nullptr || *rest != '\0') return std::nullopt;
  const Seconds offset(parts.tm_gmtoff);
  return Time(Seconds(timegm(&parts)) - offset + fraction);
}

Result<Time> ParseDate(std::string_view text, Zone zone) {
  if (const auto exact = ParseTime(text)) return *exact;
  std::string terminated(text);
  std::ranges::replace(terminated, ' ', 'T');
  for (const char* layout : {"%Y-%m-%d", "%Y-%m-%dT%H:%M", "%Y-%m-%dT%H:%M:%S"}) {
    std::tm parts{.tm_isdst = -1};
    const char* rest = strptime(terminated.c_str(), layout, &parts);
    if (rest == nullptr || *rest != '\0') continue;
    const int day = parts.tm_mday;
    const Time time(Seconds(zone == Zone::kUtc ? timegm(&parts) : mktime(&parts)));
    if (parts.tm_mday == day && time > Time()) return time;
  }
  return Fail("{} is not a date; write it as 2027-01-31 or 2027-01-31T08:00", Quoted(text));
}

std::string FromSlurmTime(std::string_view text) {
  const size_t dash = text.find('-');
  Strings parts = Split(text.substr(dash + 1), ':');
  const std::string_view units = dash != std::string_view::npos ? "dhms" : parts.size() > 2 ? "hms" : "ms";
  if (dash != std::string_view::npos) parts.emplace(parts.begin(), text.substr(0, dash));
  std::string written;
  for (size_t i = 0; i < parts.size(); ++i) {
    const auto count = ParseInt(parts[i]);
    if (!count || *count < 0 || i >= units.size()) return "";
    if (*count > 0) written += fmt::format("{}{}", *count, units[i]);
  }
  return written.empty() ? "0s" : written;
}

Result<Duration> ParseDuration(std::string_view text) {
  const std::string of_slurm = text.find_first_of(":-") != std::string_view::npos ? FromSlurmTime(text) : "";
  constexpr Duration kLongest = std::chrono::days(20 * 365);
  Duration total{};
  std::string_view rest = of_slurm.empty() ? text : of_slurm;
  do {
    const size_t digits = std::min(rest.find_first_not_of(kDigits), rest.size());
    const size_t end = std::min(rest.find_first_of(kDigits, digits), rest.size());
    const auto count = ParseInt(rest.substr(0, digits));
    const std::string_view suffix = rest.substr(digits, end - digits);
    const auto* unit = std::find_if(kUnits.begin(), kUnits.end(), [&](const Unit& u) { return u.suffix == suffix; });
    if (!count || unit == kUnits.end()) return Fail("{} is not a duration; write it as 90s, 1h30m or 7d", Quoted(text));
    total += Duration(std::min(*count, kLongest.count() / unit->milliseconds + 1) * unit->milliseconds);
    if (total > kLongest) return Fail("{} is too long; the limit is 20 years", Quoted(text));
    rest.remove_prefix(end);
  } while (!rest.empty());
  return total;
}

std::string FormatDuration(Duration duration) {
  const std::int64_t total = std::max<std::int64_t>(duration.count(), 0);
  for (size_t i = 0; kUnits[i].suffix != "s"; ++i) {
    if (total < kUnits[i].milliseconds) continue;
    const std::int64_t lesser = total % kUnits[i].milliseconds / kUnits[i + 1].milliseconds;
    return fmt::format("{}{}{}", total / kUnits[i].milliseconds, kUnits[i].suffix,
                       lesser > 0 ? fmt::format("{}{}", lesser, kUnits[i + 1].suffix) : "");
  }
  return fmt::format("{}s", total / 1000);
}

int PollTimeout(Time now, Time until) {
  constexpr std::int64_t kLongest = 3'600'000;  // Wake hourly, to notice changes of the system clock.
  return until == kFarFuture ? -1 : static_cast<int>(std::clamp<std::int64_t>((until - now).count(), 0, kLongest));
}

Duration Backoff(std::int64_t failures) {
  return Seconds(std::min(1 << std::clamp<std::int64_t>(failures - 1, 0, 10), 300));
}

}  // namespace berth::inline base
