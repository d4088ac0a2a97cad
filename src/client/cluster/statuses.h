// Gives a cluster's workloads the status that berth's own server would, so that one set of reports reads both.
#pragma once

#include "base/clock.h"
#include "document/value.h"

namespace berth::client {

// A wait that is only Kubernetes or berth taking its moment has "brief": true.
void AddPodStatus(Value& pod, Time now);

// For any workload but a pod. Requires that its pods have their status.
void AddOwnerStatus(Value& owner, const std::vector<Value>& pods, Time now);

// Oldest first.
void SortByAge(std::vector<Value>& objects);

// Null if none waits.
const Value* FirstWaitingPod(const std::vector<Value>& pods);

}  // namespace berth::client
