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
  // Host directories for MPS; empty unless the container is an MPS client.
  std::string mps_pipes;
  std::string mps_shared_memory;
};

// Adds the environment variables that tell a pod the size of its GPU share and, under MPS, limit it to that.
void AddShareVariables(const Card& card, const HeldCard& held, Grant& grant);

// CUDA_VISIBLE_DEVICES and its relatives, for a process that is to use `held`, whose UUIDs are `devices`. `visible` are
// the cards that it can open, by their indexes in rising order.
//
// Launchers parse CUDA_VISIBLE_DEVICES as indexes, and pass them to NVML. So it holds indexes wherever CUDA and NVML
// are sure to number the cards alike, and otherwise UUIDs.
Labels CudaVariables(const Node& node, const std::vector<HeldCard>& held, const Strings& devices,
                     const std::vector<int>& visible);

// The index of the node's card that has the UUID of `held`.
Result<int> IndexOfCard(const Node& node, const HeldCard& held);

}  // namespace berth::devices
