// Reconciles a Job or a Deployment once. Each function updates the owner's status in place, writes its pods to the
// store, and returns when it must run again even if nothing changes.
#pragma once

#include "manifest/catalog.h"
#include "standalone/owned_pods.h"

namespace berth::standalone {

Time StepJob(store::Store& store, const manifest::Catalog& catalog, const OwnedPods& owned_pods, Value& job, Time now);
Time StepDeployment(store::Store& store, const OwnedPods& owned_pods, Value& deployment, Time now);

// Whether the Job stays suspended; see workloads::WhySuspended().
bool IsSuspended(const manifest::Catalog& catalog, const Value& job, const workloads::OwnerSpec& spec);

}  // namespace berth::standalone
