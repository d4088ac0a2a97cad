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

// The MIG ConfigMap used if the values name none. A bare mig-parted file is loaded as a ConfigMap of this name.
inline constexpr const char* kDefaultMigConfigMap = "default-mig-parted-config";

struct GpuFiles {
  std::optional<Manifest> values;
  std::string unreadable;                     // Why the values could not be parsed.
  std::map<ObjectKey, Manifest> config_maps;  // ConfigMaps are looked up by name, in any namespace.

  // Parses and stores the Helm values. A syntax error goes to both `unreadable` and `findings`.
  void SetValues(const Source& source, Findings& findings);
  // Stores the ConfigMap, or removes it if `object` is null.
  void SetConfigMap(const ObjectKey& key, const Value* object, const std::string& file = "");
};

// Without Helm values, returns the GPU Operator's defaults, except that a node may have any MIG layout.
GpuConfig ReadGpuConfig(const GpuFiles& files);
// Like ReadGpuConfig(), but reports all findings, including those in ConfigMaps that the values do not name.
GpuConfig CheckGpuFiles(const GpuFiles& files, const std::vector<Node>& nodes, Findings& findings);

// Parses YAML as Helm and NVIDIA's tools do, allowing duplicate keys. A syntax error also goes to `findings`.
Parsed<std::vector<Value>> ParseLeniently(std::string_view text, Findings& findings);

// Whether a ConfigMap is for the device plugin or mig-parted. Matches on keywords, so invalid YAML is recognized too.
bool IsGpuConfigMap(const Value& config_map);

}  // namespace berth::manifest
