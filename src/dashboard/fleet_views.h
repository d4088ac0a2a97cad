// The nodes and the queues of docs/openapi.yaml, from the answer to "top".
#pragma once

#include "document/value.h"

namespace berth::dashboard {

// A few words a card, so that ten thousand stay small.
Value ViewNodes(const Value& top);
Result<Value> ViewNode(const Value& top, const std::string& name);
Value ViewQueues(const Value& top);

}  // namespace berth::dashboard
