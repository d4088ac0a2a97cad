// A file of NVIDIA's mig-parted.
#pragma once

#include "api/field.h"
#include "model/gpu_config.h"

namespace berth::manifest {

// What the layouts are for, as far as that is known.
struct MigTargets {
  std::vector<Card> cards;  // One of each model with MIG that the nodes have.
  bool single = false;      // The strategy.
};

// Warns of a layout that fits none of the cards, or of the models, that it can be meant for.
MigConfigs ReadMigConfigs(const Field& file, const MigTargets& targets);

}  // namespace berth::manifest
