// What berth would do now with a set of objects.
#pragma once

#include <vector>

#include "manifest/loader.h"

namespace berth {

// The value of `plan -o json`. Requires that CheckManifests() found the manifests within its limits.
Value MakePlan(const Loaded& loaded);

}  // namespace berth
