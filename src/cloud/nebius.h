// Nebius's managed Kubernetes. It cannot remove a chosen node from a node group, so each machine is a node group of its
// own, which is deleted whole. Those of one group and fabric share a GPU cluster, which is never deleted.
#pragma once

#include "cloud/provider.h"

namespace berth::cloud {

std::unique_ptr<Provider> MakeNebius(const CloudAccount& account, Outside& outside);

}  // namespace berth::cloud
