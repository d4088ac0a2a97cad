// The objects that were read from users' files.
#pragma once

#include <string>
#include <vector>

#include "api/findings.h"
#include "api/object.h"
#include "document/source.h"

namespace berth::inline api {

struct Manifest {
  std::string file;
  // The object has a valid name (or only generateName), and has a namespace if and only if its kind is namespaced.
  Value object;
};

struct Loaded {
  std::vector<Manifest> manifests;  // In file order. A later object with the same key replaces the earlier one.
  std::vector<Manifest> skipped;    // Objects of kinds that berth does not use.
  std::vector<Manifest> pipelines;  // Compiled Kubeflow pipelines, each as the spec of a PipelineRun.
  bool parsed = true;               // Whether every file was valid YAML.
};

}  // namespace berth::inline api
