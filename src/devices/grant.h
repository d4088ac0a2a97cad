// What a container needs in order to use the cards that it holds.
#pragma once

#include <string>
#include <vector>

#include "model/workload.h"

namespace berth::devices {

inline constexpr const char* kGpuUuidsVariable = "BERTH_GPU_UUIDS";

struct Grant {
  Strings devices;  // UUIDs of cards and of MIG instances.
  Labels variables;
  Strings device_files;
  // Folders of the host; empty unless it is an MPS client.
  std::string mps_pipes;
  std::string mps_shared_memory;
};

// Tells a pod that holds a share how large that is, and under MPS limits it to that.
void AddShareVariables(const Card& card, const HeldCard& held, Grant& grant);

// CUDA_VISIBLE_DEVICES and its relatives, for a process that is to use `held`, whose UUIDs are `devices`. `visible` are
// the cards that it can open, by their indexes in rising order.
//
// Launchers parse that variable as numbers, and hand them to NVML. So it has numbers wherever CUDA and NVML are sure to
// count alike, and otherwise UUIDs.
Labels CudaVariables(const Node& node, const std::vector<HeldCard>& held, const Strings& devices,
                     const std::vector<int>& visible);

// The card of the node that has this UUID.
Result<int> IndexOfCard(const Node& node, const HeldCard& held);

}  // namespace berth::devices
