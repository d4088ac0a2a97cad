// Gangs that pods name themselves: Kueue's pod groups; the PodGroup objects of coscheduling, Volcano, KAI and
// Kubernetes; and the head and workers of a multi-node InferenceService.
#pragma once

#include "api/field.h"

namespace berth::manifest {

inline constexpr const char* kInferenceServiceLabel = "serving.kserve.io/inferenceservice";
inline constexpr const char* kInferenceGenerationLabel = "isvc.generation";
inline constexpr const char* kInferenceNodesVariable = "RAY_NODE_COUNT";

struct PodGroupName {
  std::string name;         // Empty if the pod is in no group.
  std::int64_t size = 0;    // 0 if a PodGroup object gives it.
  bool is_minimum = false;  // Further pods may join, and start one by one.

  bool operator==(const PodGroupName&) const = default;
};

// Takes a Pod or a pod template.
PodGroupName ReadPodGroupName(const Field& pod);

struct PodGroup {
  std::int64_t least = 1;
  std::string fault;
};
PodGroup ReadPodGroup(const Field& object);

}  // namespace berth::manifest
