// Validates each object and the references between objects.
#pragma once

#include <vector>

#include "checks/loader.h"
#include "manifest/catalog.h"
#include "manifest/dra/device_catalog.h"
#include "manifest/nvidia/operator_values.h"
#include "model/node.h"

namespace berth::checks {

// Limits on the number and total size of the pods in one command's manifests, counting replicas.
inline constexpr std::int64_t kMaxPods = 250'000;
inline constexpr std::int64_t kMaxPodMebibytes = 512;

// The state that exists apart from the manifests being checked, such as a running server's.
struct CheckContext {
  manifest::Catalog catalog;
  std::vector<Node> nodes;
  manifest::GpuFiles gpu_files;
  bool checks_values = false;  // If false, the Helm values are checked only if the manifests have a GPU ConfigMap.
  bool one_server = false;
  std::map<ObjectKey, Value> runtimes;  // Those of TrainJobs.
  manifest::DeviceCatalog devices;

  void TakeRuntimes(const Loaded& loaded) {
    for (const auto& [file, object] : loaded.skipped) {
      if (object["kind"].text().ends_with("TrainingRuntime")) runtimes[KeyOf(object)] = object;
    }
  }

  void TakeDevices(const Loaded& loaded) {
    for (const auto& [file, object] : loaded.skipped) devices.Set(KeyOf(object), &object);
  }
  void TakeValues(const Source& values, Findings& findings) {
    gpu_files.SetValues(values, findings);
    checks_values = true;
  }
};

// A reference to a missing object is only a warning, as it may be defined elsewhere. Returns false if the manifests
// would expand to more pods or nodes than the limits allow; the caller must not expand them then.
bool CheckManifests(const std::vector<Manifest>& manifests, CheckContext context, Findings& findings);

}  // namespace berth::checks
