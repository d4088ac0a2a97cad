// What berth would do now with a set of objects.
#pragma once

#include <vector>

#include "manifest/loader.h"
#include "model/settings.h"

namespace berth {

// The value of `plan -o json`: where the decisions of one instant end, with evictions taken as finished and victims
// back in their queues. Requires that CheckManifests() found the manifests within its limits.
Value MakePlan(const Loaded& loaded, const Settings& settings, Time now);

}  // namespace berth
