// The matrix that `nvidia-smi topo -m` prints.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "model/node.h"

namespace berth::manifest {

struct TopologyText {
  GpuTopology gpu_topology;
  std::vector<Card> cards;  // With only `cpus` and `numa_node` filled in.
  std::vector<Adapter> adapters;
};

// Parses the matrix. Accepts tabs or spaces, with or without NICs, colour codes, a legend and the affinity columns.
Result<TopologyText> ParseTopology(std::string_view text);

// Formats the matrix for these GPUs of the node, renumbered from 0 as a job that holds only them would see them.
std::string FormatTopology(const Node& node, const std::vector<int>& cards);

}  // namespace berth::manifest
