// The machine's RDMA adapters, from sysfs.
#pragma once

#include "devices/nvidia/driver_files.h"
#include "model/node.h"

namespace berth::devices {

// Those that have an active port, with their paths to these cards.
std::vector<Adapter> FindAdapters(const DriverFiles& files, const std::vector<Card>& cards);

// What a container needs to use them, as paths of the host.
Strings FindRdmaDeviceFiles(const DriverFiles& files);

}  // namespace berth::devices
