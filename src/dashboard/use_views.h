// Use, cost and alarms, as in docs/openapi.yaml.
#pragma once

#include "api/object.h"
#include "client/client.h"

namespace berth::dashboard {

// `query` is that of the request.
Result<Value> ViewUse(client::Client& client, const StringMap& query);
Result<Value> ViewUsage(client::Client& client, const StringMap& query);
Result<Value> ViewUseOfWorkload(client::Client& client, const ObjectKey& key);
Result<Value> ViewAlarms(client::Client& client);

}  // namespace berth::dashboard
