// Gives a cluster's runs and steps the status that berth's own server would.
#pragma once

#include "api/object.h"
#include "kube/api.h"

namespace berth::client {

// The steps of a run, or the pods of a step, with their status. The run or step may already be deleted.
Result<std::vector<Value>> DependentsOf(kube::Api& api, const ObjectKey& key, const std::string& uid);
// Fills in the status of `objects`, which are all runs or all steps.
Status AddPipelineStatuses(kube::Api& api, std::vector<Value>& objects);

}  // namespace berth::client
