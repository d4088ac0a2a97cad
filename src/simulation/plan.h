// What berth would do now with a set of objects.
#pragma once

#include <vector>

#include "checks/loader.h"
#include "model/settings.h"

namespace berth::simulation {

struct PlanOptions {
  Settings settings;
  Time now;
  bool whole_cluster = false;  // What is not among the objects does not exist.
  bool by_node = false;
  std::optional<Source> values;
};

// Of the kinds that the loader skips: claims, volumes, their classes and their limits.
bool BearsOnPlans(const Value& object);

// The value of `plan -o json`: where the decisions of one instant end, with evictions taken as finished and victims
// back in their queues. Requires that CheckManifests() found the manifests within its limits.
Value MakePlan(const Loaded& loaded, const PlanOptions& options);

}  // namespace berth::simulation
