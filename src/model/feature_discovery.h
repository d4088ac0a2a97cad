// What NVIDIA's device plugin and feature discovery would say of a node's cards.
#pragma once

#include <string_view>

#include "model/node.h"

namespace berth::inline model {

inline constexpr const char* kProductLabel = "nvidia.com/gpu.product";
inline constexpr const char* kSimulatedLabel = "berth.dev/simulated";

// Works out each card's parts, and adds the node's allocatable GPUs and its labels. Labels already set stay.
void Advertise(Node& node);

// Whether Advertise() may give this label for the node's cards.
bool IsAdvertisedLabel(std::string_view key);

}  // namespace berth::inline model
