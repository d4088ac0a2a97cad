// Kueue's Topology and its annotations.
#pragma once

#include <optional>

#include "api/field.h"
#include "model/fabric.h"
#include "model/queue.h"

namespace berth::manifest {

inline constexpr const char* kSliceLevelAnnotation = "kueue.x-k8s.io/podset-slice-required-topology";
inline constexpr const char* kSliceSizeAnnotation = "kueue.x-k8s.io/podset-slice-size";

Topology ReadTopology(const Field& object);

// Reads a pod's kueue.x-k8s.io/podset-* topology annotations. Returns nullopt if it has none.
std::optional<TopologyRequest> ReadTopologyRequest(const Field& annotations);

}  // namespace berth::manifest
