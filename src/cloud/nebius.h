// The provider for Nebius managed Kubernetes, which cannot remove a chosen node from a node group. So each machine is
// its own Nebius node group. Machines of one berth group and fabric share a GPU cluster, which is never deleted.
#pragma once

#include "cloud/provider.h"

namespace berth::cloud {

std::unique_ptr<Provider> MakeNebius(const CloudAccount& account, CloudIo& io);

}  // namespace berth::cloud
