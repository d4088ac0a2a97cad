// The period of a UsageRequest, as people write it.
#pragma once

#include "api/requests.h"

namespace berth::inline api {

// `since` is a duration or a date, `until` a date, and `month` as "2027-01". Each may be empty. Dates are in UTC, as
// the months of budgets are, and a day that is given as `until` is included.
Status SetPeriod(UsageRequest& request, const std::string& since, const std::string& until, const std::string& month);

}  // namespace berth::inline api
