// The nvidia-smi of simulated nodes: nvidia-smi.sh, and the variables that tell it a job's cards.
#pragma once

#include <string>
#include <vector>

#include "base/result.h"
#include "model/node.h"

namespace berth {

// Puts the script into `folder`, as nvidia-smi.
Status InstallSimulatedSmi(const std::string& folder);

Labels SimulatedSmiVariables(const Node& node, const std::vector<int>& cards);

}  // namespace berth
