// What `top`, `usage` and the dashboard are told of use. docs/openapi.yaml has the shapes.
#pragma once

#include "api/requests.h"
#include "monitoring/monitor.h"

namespace berth::monitoring {

// The replies to the requests on use.
Value ViewUse(Monitor& monitor, const UseRequest& request, Time now);
Value ViewJobUse(Monitor& monitor, const JobUseRequest& request, Time now);
// Adds up only the jobs of `user`, or everyone's if that is empty.
Result<Value> ViewUsage(Monitor& monitor, const UsageRequest& request, const std::string& user, Time now);

}  // namespace berth::monitoring
