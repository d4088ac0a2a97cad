// How real cards are joined, from NVML.
#pragma once

#include <vector>

#include "devices/nvidia/nvml_api.h"
#include "model/node.h"

namespace berth::devices {

// `devices` and `cards` go by the same index. A null device is joined to nothing.
GpuTopology FindGpuTopology(const nvml::Functions& api, const std::vector<nvml::Device>& devices,
                            const std::vector<Card>& cards);

}  // namespace berth::devices
