// Writes what berth has chosen for a claim in Kubernetes' form.
#pragma once

#include "manifest/dra/device_catalog.h"

namespace berth::manifest {

// The nodes that reach all the claim's devices, of which `node` is one. Empty for all nodes.
std::vector<NodeTerm> NodesReaching(const HeldClaim& claim, const std::string& node, const DevicePools& pools);

// A claim's `status.allocation`. `devices` is its `spec.devices`. The same arguments give the same result, so the pods
// that share a claim can each write it.
Value WriteClaimAllocation(const HeldClaim& claim, const std::string& uid, const Value& devices,
                           const std::string& node, const DeviceCatalog& catalog);

// The claim that stands for a pod's extended resources.
struct ExtendedClaim {
  Value object;
  HeldClaim claim;   // With the names that `object` gives to its requests.
  Value pod_status;  // The pod's `extendedResourceClaimStatus`.
};

Result<ExtendedClaim> MakeExtendedClaim(const Value& pod, const HeldClaim& claim, const DeviceCatalog& catalog);

// Why no such claim can be made for some pods.
std::string DescribeLargerInitContainer(const std::string& resource);

}  // namespace berth::manifest
