// The fake GPU tools for jobs on a simulated node (nvidia-smi.sh and nvidia-cuda-mps-control.sh), and the environment
// variables that tell those scripts which cards the job has.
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
