// Makes the Job of `berth run` one for Kubernetes, and creates it with what it needs.
#pragma once

#include "kube/api.h"

namespace berth::client {

// The variables in the request's "secret" go into a Secret of the Job's name. That and the Service of a Job with ranks
// belong to the Job, and go with it.
Result<Value> SubmitToCluster(kube::Api& api, const Value& request);

}  // namespace berth::client
