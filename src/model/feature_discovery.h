// The resources and labels that NVIDIA's device plugin and GPU feature discovery would advertise for a node's cards.
#pragma once

#include <string_view>

#include "model/node.h"

namespace berth::inline model {

inline constexpr const char* kProductLabel = "nvidia.com/gpu.product";
inline constexpr const char* kSimulatedLabel = "berth.dev/simulated";

// Computes each card's parts (replicas, MIG instances) and adds the node's allocatable GPUs and any missing labels.
void Advertise(Node& node);

// Whether this is one of the GPU labels that Advertise() can set.
bool IsAdvertisedLabel(std::string_view key);

}  // namespace berth::inline model
