// What the commands and the dashboard do with pipelines, on one server and on a cluster alike.
#pragma once

#include "client/client.h"
#include "client/watch.h"

namespace berth::client {

// Takes a run that CheckRun() has passed. Returns its entry, with "warnings".
Result<Value> SubmitRun(Client& client, const Value& run, CallerContext caller);
// The run, with its steps in the place of pods, less those that a retry has left behind.
Result<WatchEvent> FetchRun(const Client& client, const ObjectKey& key);

}  // namespace berth::client
