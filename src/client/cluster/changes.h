// The requests of standalone/server/api.h that change a cluster.
#pragma once

#include "kube/resources.h"

namespace berth::client {

// As a reply names an object.
Value EntryOf(const Value& object);

// Has the server check every object before any is stored.
Result<Value> ApplyToCluster(kube::Api& api, const Value& request);
Result<Value> DeleteFromCluster(kube::Api& api, const Value& request, const std::vector<Value>& objects);
Result<Value> LabelInCluster(kube::Api& api, const Value& request, const std::vector<Value>& objects);

}  // namespace berth::client
