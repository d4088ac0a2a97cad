// Gives a cluster's runs and steps the status that berth's own server would.
#pragma once

#include "api/object.h"
#include "kube/api.h"

namespace berth::client {

// With their status: the steps of a run, or the pods of a step. It may be gone.
Result<std::vector<Value>> DependentsOf(kube::Api& api, const ObjectKey& key, const std::string& uid);
// Takes runs, or steps.
Status AddPipelineStatuses(kube::Api& api, std::vector<Value>& objects);

}  // namespace berth::client
