#include "api/usage_period.h"

namespace berth::inline api {

Status SetPeriod(UsageRequest& request, const std::string& since, const std::string& until, const std::string& month) {
  using namespace std::chrono;
  const auto in_ms = [](Time time) { return time.time_since_epoch().count(); };
  if (!month.empty()) {
    const auto first = ParseDate(month + "-01", Zone::kUtc);
    if (!first) return Fail("{} is not a month; write it as 2027-01", Quoted(month));
    if (!since.empty() || !until.empty()) return Fail("give either a month, or since and until");
    request.from_ms = in_ms(*first);
    request.until_ms = in_ms(sys_days(year_month_day(floor<days>(*first)) + months(1)));
    return {};
  }
  if (!until.empty()) {
    const bool is_day = until.find(':') == std::string::npos;
    request.until_ms = in_ms(BERTH_TRY(ParseDate(until, Zone::kUtc)) + days(is_day ? 1 : 0));
  }
  constexpr size_t kAfterYear = 4;
  if (since.find('-') == kAfterYear) {
    request.from_ms = in_ms(BERTH_TRY(ParseDate(since, Zone::kUtc)));
    return {};
  }
  const auto length = ParseDuration(since.empty() ? "30d" : since);
  if (!length) return Fail("since: {}, or as the date 2030-01-31", length.error().message);
  request.since = *length;
  if (request.since < Seconds(1)) return Fail("the period must be at least 1s");
  if (since.empty() && !until.empty()) request.from_ms = request.until_ms - request.since.count();
  return {};
}

}  // namespace berth::inline api
