// Tells the container runtime of a container's devices, in the ways that NVIDIA's container toolkit knows.
#pragma once

#include "devices/grant.h"
#include "devices/kubelet/messages.h"
#include "devices/nvidia/driver_files.h"

namespace berth::devices {

bool UsesCdi(const DeviceListStrategy& list_strategy);

ContainerEdits EditsFor(const Grant& grant, const DeviceListStrategy& list_strategy, const DriverFiles& files);

}  // namespace berth::devices
