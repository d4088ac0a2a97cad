// What the driver says of a card's health when it is asked. Unlike an XID, this also tells of what happened before
// berth started.
#pragma once

#include <string>

#include "devices/nvidia/fabric_probe.h"
#include "devices/nvidia/nvml_api.h"

namespace berth::devices {

struct CardHealth {
  std::string fault;     // Its jobs cannot go on.
  std::string withheld;  // Its jobs can, but it is to get no more.
  bool awaits_fabric = false;
};

// Requires a card that is not lost.
CardHealth ReadHealth(const nvml::Functions& api, nvml::Device device, bool is_mig, FabricProbe& probe);

}  // namespace berth::devices
