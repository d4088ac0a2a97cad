// A step's CPU, memory and accelerators, from Kubeflow's deprecated fields or its current ones.
#pragma once

#include "pipelines/compiled/placeholders.h"

namespace berth::pipelines {

// Takes a container's `resources`, and a pod that has that one container. A card model is added to each term of the
// pod's node affinity, so that must be there already.
void AddResources(const Field& resources, const Filler& filler, Value& pod);

}  // namespace berth::pipelines
