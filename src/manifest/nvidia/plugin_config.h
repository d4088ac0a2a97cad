// One config of NVIDIA's device plugin.
#pragma once

#include <optional>

#include "api/field.h"
#include "model/sharing.h"

namespace berth::manifest {

// Settings that the Helm values pass to the device plugin as environment variables, which override its config.
struct PluginOverrides {
  std::optional<MigStrategy> strategy;
  std::string strategy_origin;  // Where `strategy` was set, for messages, such as "mig.strategy".
  Strings ways;
  std::optional<bool> device_files;
};

// An empty field gives the plugin's defaults.
Sharing ReadPluginConfig(const Field& config, const PluginOverrides& overrides);

MigStrategy ReadMigStrategy(const Field& strategy);
// Reads deviceListStrategy, which is one name, comma-separated names, or a list.
Strings ReadDeviceListStrategy(const Field& strategy);

}  // namespace berth::manifest
