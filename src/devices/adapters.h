// The machine's RDMA adapters, from sysfs.
#pragma once

#include "devices/nvidia/driver_files.h"
#include "model/node.h"

namespace berth::devices {

// The RDMA adapters that have an active port, each with its PCIe link to each of `cards`.
std::vector<Adapter> FindAdapters(const DriverFiles& files, const std::vector<Card>& cards);

// The host paths of the device files that a container needs to use the RDMA adapters.
Strings FindRdmaDeviceFiles(const DriverFiles& files);

}  // namespace berth::devices
