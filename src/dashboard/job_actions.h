// The routes by which scripts submit and change Jobs.
#pragma once

#include "client/client.h"

namespace berth::dashboard {

// `job` is a Job's manifest. Fails if one of its name exists.
Result<Value> CreateJobFromManifest(client::Client& client, const std::string& ns, Value job);
// `changes` has some of "time", "priority" and "queue".
Result<Value> ChangeJob(client::Client& client, const ObjectKey& job, const Value& changes);
Result<Value> RerunJob(client::Client& client, const ObjectKey& job, const Value& options);

}  // namespace berth::dashboard
