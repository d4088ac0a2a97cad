// Finds the launchers that can never start, although their workers could. It takes the engine to tell.
#pragma once

#include <optional>

#include "checks/loader.h"

namespace berth::simulation {

// `others` is what else exists. Where neither has nodes, only quota is judged.
void CheckLaunchers(const Loaded& loaded, const Loaded& others, const std::optional<Source>& values,
                    Findings& findings);

}  // namespace berth::simulation
