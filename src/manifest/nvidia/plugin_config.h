// One config of NVIDIA's device plugin.
#pragma once

#include <optional>

#include "api/field.h"
#include "model/sharing.h"

namespace berth::manifest {

// What Helm's values pass to the plugin as variables, which beat its config.
struct PluginOverrides {
  std::optional<MigStrategy> strategy;
  std::string strategy_origin;  // For a message: "mig.strategy".
  Strings ways;
  std::optional<bool> device_files;
};

// An empty field gives the plugin's defaults.
Sharing ReadPluginConfig(const Field& config, const PluginOverrides& overrides);

MigStrategy ReadMigStrategy(const Field& strategy);
// One name, several with commas between them, or a list.
Strings ReadDeviceListStrategy(const Field& strategy);

}  // namespace berth::manifest
