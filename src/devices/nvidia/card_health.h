// A card's health, as queried from the driver. Unlike XID events, this also shows errors from before berth started.
#pragma once

#include <string>

#include "devices/nvidia/fabric_probe.h"
#include "devices/nvidia/nvml_api.h"

namespace berth::devices {

struct CardHealth {
  std::string fault;     // Why the card has failed. Its jobs cannot continue.
  std::string withheld;  // Why the card gets no new jobs. Its running jobs can continue.
  bool awaits_fabric = false;
};

// Requires a card that is not lost.
CardHealth ReadHealth(const nvml::Functions& api, nvml::Device device, bool is_mig, FabricProbe& probe);

}  // namespace berth::devices
