// Gives a cluster's workloads the status that berth's own server would, so that one set of reports reads both.
#pragma once

#include "base/clock.h"
#include "document/value.h"
#include "kube/api.h"

namespace berth::client {

// A wait that is only the normal processing delay of Kubernetes or berth has "brief": true.
void AddPodStatus(Value& pod, Time now);

// Adds the status of any workload but a pod. Its pods must already have their status.
void AddOwnerStatus(Value& owner, const std::vector<Value>& pods, Time now);

// Explains an owner's missing pods from FailedCreate events, the only trace of a pod that the API server refused.
void ExplainCreating(kube::Api& api, Value& owner);

// Oldest first.
void SortByAge(std::vector<Value>& objects);

// The first pod that is waiting, or null.
const Value* FirstWaitingPod(const std::vector<Value>& pods);

}  // namespace berth::client
