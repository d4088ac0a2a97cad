// What a job on a simulated node finds: nvidia-smi.sh and nvidia-cuda-mps-control.sh, and the variables that tell them
// its cards.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "devices/grant.h"

namespace berth::devices {

inline constexpr std::array kSimulatedTools{"nvidia-smi", "nvidia-cuda-mps-control"};
Status InstallSimulatedTools(const std::string& folder);

Result<Grant> SimulatedGrant(const Node& node, const std::vector<HeldCard>& cards);

}  // namespace berth::devices
