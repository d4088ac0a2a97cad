// What the commands and the dashboard do with pipelines, on one server and on a cluster alike.
#pragma once

#include "client/client.h"
#include "client/watch.h"

namespace berth::client {

// Submits a run that has passed CheckRun(). Returns the reply's entry for the run, with "warnings".
Result<Value> SubmitRun(Client& client, const Value& run, CallerContext caller);
// The run, with its steps in `pods`, leaving out the steps that a retry has superseded.
Result<WatchEvent> FetchRun(const Client& client, const ObjectKey& key);

}  // namespace berth::client
