// One step of a Job or a Deployment. Each updates the owner's status in place, writes its pods to the store, and
// returns when it must be looked at again even if nothing changes.
#pragma once

#include "control/local/brood.h"
#include "manifest/catalog.h"

namespace berth {

Time StepJob(Store& store, const Catalog& catalog, const Brood& brood, Value& job, Time now);
Time StepDeployment(Store& store, const Brood& brood, Value& deployment, Time now);

// A Job that a queue takes runs whatever `suspend` says, as under Kueue.
bool IsSuspended(const Catalog& catalog, const Value& job, const OwnerSpec& spec);

}  // namespace berth
