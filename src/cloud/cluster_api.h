// The provider for a Cluster API MachineDeployment. Machines have no names until created, so berth lists its own names
// in an annotation, written atomically with `replicas`, and annotates one new Machine for each entry.
#pragma once

#include "cloud/provider.h"

namespace berth::cloud {

std::unique_ptr<Provider> MakeClusterApi(const CloudAccount& account, CloudIo& io);

}  // namespace berth::cloud
