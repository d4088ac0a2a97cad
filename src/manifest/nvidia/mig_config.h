// Reads a config file of NVIDIA's mig-parted.
#pragma once

#include "api/field.h"
#include "model/gpu_config.h"

namespace berth::manifest {

// The GPUs and the MIG strategy to check the MIG layouts against, as far as they are known.
struct MigTargets {
  std::vector<Card> cards;  // One GPU of each MIG-capable model that the nodes have.
  bool single = false;      // Whether the MIG strategy is "single".
};

// Reads the MIG configs. Warns of a layout that fits none of the GPUs or GPU models that it could apply to.
MigConfigs ReadMigConfigs(const Field& file, const MigTargets& targets);

}  // namespace berth::manifest
