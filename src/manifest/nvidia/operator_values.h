// The GPU Operator's Helm values, or those of the device plugin's own chart, and the ConfigMaps that they name.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "api/findings.h"
#include "api/loaded.h"
#include "api/object.h"
#include "model/gpu_config.h"

namespace berth::manifest {

// It is read without being named. A mig-parted file that stands alone is loaded as a ConfigMap of this name.
inline constexpr const char* kDefaultMigConfigMap = "default-mig-parted-config";

struct GpuFiles {
  std::optional<Manifest> values;
  std::string unreadable;                     // Why the values could not be parsed.
  std::map<ObjectKey, Manifest> config_maps;  // They are found by name, in any namespace.

  // A syntax error also goes to `findings`.
  void SetValues(const Source& source, Findings& findings);
  // Takes the ConfigMap, or null once it is gone.
  void SetConfigMap(const ObjectKey& key, const Value* object, const std::string& file = "");
};

// Without values, it is the Operator's defaults, except that a node may have any MIG layout.
GpuConfig ReadGpuConfig(const GpuFiles& files);
// The same, with every finding, also on the ConfigMaps that the values do not name.
GpuConfig CheckGpuFiles(const GpuFiles& files, const std::vector<Node>& nodes, Findings& findings);

// As Helm and NVIDIA's tools read YAML. A syntax error goes to `findings` too.
Parsed<std::vector<Value>> ParseLeniently(std::string_view text, Findings& findings);

// By its text alone, so that one with a syntax error counts too.
bool IsGpuConfigMap(const Value& config_map);

}  // namespace berth::manifest
