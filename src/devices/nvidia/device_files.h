// The device files through which a process reaches a card or a MIG instance.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "devices/nvidia/driver_files.h"

namespace berth::devices {

// The device number of /dev/nvidiaN.
dev_t DeviceOfCard(int minor);

// A file of /dev/nvidia-caps. Using a MIG instance takes two: its GPU instance's, and its compute instance's.
struct MigCapability {
  std::string name;  // "gpu0/gi3/ci0/access"
  dev_t device = 0;

  [[nodiscard]] std::string path() const;
  [[nodiscard]] bool IsOfCard(int minor) const;
  [[nodiscard]] bool IsOfInstance(int minor, unsigned gpu_instance, unsigned compute_instance) const;
};

// All possible MIG capabilities, as the driver lists them. Their device files may not exist.
std::vector<MigCapability> ReadMigCapabilities(const DriverFiles& files);

}  // namespace berth::devices
