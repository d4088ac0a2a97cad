// Finds launcher pods that can never start although their workers could. This check needs the scheduling engine.
#pragma once

#include <optional>

#include "checks/loader.h"

namespace berth::simulation {

// Checks `loaded`, given the existing objects in `others`. If neither contains nodes, only quota is checked.
void CheckLaunchers(const Loaded& loaded, const Loaded& others, const std::optional<Source>& values,
                    Findings& findings);

}  // namespace berth::simulation
