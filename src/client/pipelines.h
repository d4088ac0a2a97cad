// What the commands and the dashboard do with pipelines, on one server and on a cluster alike.
#pragma once

#include "client/client.h"
#include "client/watch.h"

namespace berth::client {

// Takes a run that CheckRun() has passed. `caller` has the folder, environment and umask that steps get on one server.
// Returns its entry, with "warnings".
Result<Value> SubmitRun(Client& client, const Value& run, Value caller);
Status RetryRun(Client& client, const ObjectKey& key, Value caller = {});
// The run, with its steps in the place of pods, less those that a retry has left behind.
Result<WatchEvent> FetchRun(const Client& client, const ObjectKey& key);

}  // namespace berth::client
