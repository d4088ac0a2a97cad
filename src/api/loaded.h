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
  // It has a valid name, unless only generateName is given, and a namespace exactly if its kind has them.
  Value object;
};

struct Loaded {
  std::vector<Manifest> manifests;  // In file order. Of two with one key, the later takes the place of the earlier.
  std::vector<Manifest> skipped;    // Of other kinds.
  std::vector<Manifest> pipelines;  // Compiled ones, each as the spec of a PipelineRun.
  bool parsed = true;               // Whether every file was valid YAML.
};

}  // namespace berth::inline api
