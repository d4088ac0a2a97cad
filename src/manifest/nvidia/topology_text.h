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

// Takes it with tabs or blanks, with or without NICs, colour codes, a legend and the affinity columns.
Result<TopologyText> ParseTopology(std::string_view text);

// For these cards of the node, numbered from 0 as a job that holds only them would see them.
std::string FormatTopology(const Node& node, const std::vector<int>& cards);

}  // namespace berth::manifest
