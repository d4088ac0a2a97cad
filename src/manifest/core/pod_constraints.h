// Reads a pod's constraints relative to other pods, and its PersistentVolumeClaims.
#pragma once

#include "api/field.h"
#include "model/pod_constraints.h"

namespace berth::manifest {

// Reads the pod's affinity, anti-affinity, topology spread and host ports. Leaves the namespace and labels unset.
PodConstraints ReadPodConstraints(const Field& pod);

// The names of the pod's PersistentVolumeClaims, including those that Kubernetes creates for ephemeral volumes.
Strings ReadClaims(const Field& pod);
// The claims that the pod's volumes name. An ephemeral volume has none until the pod exists.
Strings ReadNamedClaims(const Field& pod);

}  // namespace berth::manifest
