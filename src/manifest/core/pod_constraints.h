// What a pod asks of other pods, and the volumes that it claims.
#pragma once

#include "api/field.h"
#include "model/pod_constraints.h"

namespace berth::manifest {

// Its terms and host ports, without its namespace and labels.
PodConstraints ReadPodConstraints(const Field& pod);

// The names of its PersistentVolumeClaims, with those that Kubernetes makes for its ephemeral volumes.
Strings ReadClaims(const Field& pod);

}  // namespace berth::manifest
