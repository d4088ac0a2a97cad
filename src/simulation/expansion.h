// Expands manifests into pods: Pod objects, as in a cluster dump, and the pods that Jobs and other owners would create.
#pragma once

#include <string>
#include <vector>

#include "checks/loader.h"

namespace berth::simulation {

struct ExpandedPod {
  Value pod;
  ObjectKey owner;     // The top-level owner, or the pod itself if it has no owner.
  std::string fault;   // An error in the pod or its owner.
  std::string held{};  // Why the owner would not create the pod yet.
};

// Returns all pods, including finished ones, in the order of their berth.dev/arrival annotation.
std::vector<ExpandedPod> ExpandPods(const Loaded& loaded);

}  // namespace berth::simulation
