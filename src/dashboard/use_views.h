// The REST API's views of GPU utilization, cost and alarms (docs/openapi.yaml).
#pragma once

#include "api/object.h"
#include "client/client.h"

namespace berth::dashboard {

// `query` holds the HTTP request's query parameters.
Result<Value> ViewUse(client::Client& client, const StringMap& query);
Result<Value> ViewUsage(client::Client& client, const StringMap& query);
Result<Value> ViewUseOfWorkload(client::Client& client, const ObjectKey& key);
Result<Value> ViewAlarms(client::Client& client);

}  // namespace berth::dashboard
