// Checks the objects of Dynamic Resource Allocation, and what pods ask of them.
#pragma once

#include "api/findings.h"
#include "api/loaded.h"

namespace berth::checks {

// Checks the objects of `loaded`. Those of `cluster` exist apart from them.
void CheckClaims(const Loaded& loaded, const Loaded& cluster, Findings& findings);

}  // namespace berth::checks
