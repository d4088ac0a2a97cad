// The mistakes within objects and between them.
#pragma once

#include <vector>

#include "checks/loader.h"
#include "manifest/catalog.h"
#include "manifest/nvidia/operator_values.h"
#include "model/node.h"

namespace berth::checks {

// In one command, counting replicas.
inline constexpr std::int64_t kMaxPods = 250'000;
inline constexpr std::int64_t kMaxPodMebibytes = 512;

// What exists besides the manifests, as on a server.
struct CheckContext {
  manifest::Catalog catalog;
  std::vector<Node> nodes;
  manifest::GpuFiles gpu_files;
  bool checks_values = false;  // Otherwise the values are only reported on together with a ConfigMap.
  bool one_server = false;

  void TakeValues(const Source& values, Findings& findings) {
    gpu_files.SetValues(values, findings);
    checks_values = true;
  }
};

// A name that may be defined elsewhere is a warning. Returns false if the manifests stand for more pods or nodes
// than the limits allow; they must not be expanded then.
bool CheckManifests(const std::vector<Manifest>& manifests, CheckContext context, Findings& findings);

}  // namespace berth::checks
