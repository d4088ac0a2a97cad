// PodDisruptionBudgets in a plan. A budget without a status is judged as its controller would.
#pragma once

#include "engine/engine.h"
#include "simulation/expansion.h"

namespace berth::simulation {

// Requires that the engine knows the running pods.
void ApplyDisruptionBudgets(const std::vector<Manifest>& settings, const std::vector<ExpandedPod>& pods,
                            engine::Engine& engine);

}  // namespace berth::simulation
