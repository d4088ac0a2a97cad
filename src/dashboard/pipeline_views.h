// The graph of a pipeline run, as in docs/openapi.yaml.
#pragma once

#include "api/object.h"
#include "client/client.h"

namespace berth::dashboard {

Result<Value> ViewGraph(client::Client& client, const ObjectKey& run);

}  // namespace berth::dashboard
