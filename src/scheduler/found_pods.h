// Reads what a running pod holds on a cluster, where other schedulers and resizes can start and change pods.
#pragma once

#include "document/value.h"
#include "manifest/core/pod.h"
#include "scheduler/node_registry.h"

namespace berth::scheduler {

// Brings an allocation that was read from a pod on Kubernetes up to date with its resizes. Drops one that was made
// while Kueue kept the quota, and so lacks its charges.
void ReviseAllocation(const manifest::PodSpec& spec, std::optional<Allocation>& allocation);

// The cards that the pod holds, as far as its allocation or its node's agent says.
std::vector<HeldCard> StatedCards(const Value& pod, const NodeRegistry& nodes);

}  // namespace berth::scheduler
