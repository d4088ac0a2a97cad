// A MachineDeployment of Cluster API. Its Machines have no names until they are made, so berth lists its own in an
// annotation that changes in one write with `replicas`, and marks a new Machine for each entry.
#pragma once

#include "cloud/provider.h"

namespace berth::cloud {

std::unique_ptr<Provider> MakeClusterApi(const CloudAccount& account, Outside& outside);

}  // namespace berth::cloud
