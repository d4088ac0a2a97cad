// What the API server would do to a new pod: LimitRange defaults, a RuntimeClass's overhead and scheduling, and
// ResourceQuota.
#pragma once

#include "simulation/expansion.h"

namespace berth::simulation {

// Changes the pods that do not exist yet, and holds those that would be refused. Takes them in their order of arrival.
void RunAdmissionPlugins(const std::vector<Manifest>& settings, std::vector<ExpandedPod>& pods);

}  // namespace berth::simulation
