// Reads the PCIe and NVLink topology of real cards from NVML.
#pragma once

#include <vector>

#include "devices/nvidia/nvml_api.h"
#include "model/node.h"

namespace berth::devices {

// `devices` and `cards` are parallel arrays. A null device gets the worst link (SYS) to every other card.
GpuTopology FindGpuTopology(const nvml::Functions& api, const std::vector<nvml::Device>& devices,
                            const std::vector<Card>& cards);

}  // namespace berth::devices
