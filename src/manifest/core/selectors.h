// Reads selectors, node affinity, taints and tolerations in their Kubernetes formats.
#pragma once

#include <vector>

#include "api/field.h"
#include "model/workload.h"

namespace berth::manifest {

// Reads a label selector's matchLabels and matchExpressions.
Selector ReadLabelSelector(const Field& selector);
// Reads the nodeSelectorTerms of a required node affinity.
std::vector<NodeTerm> ReadNodeTerms(const Field& required);
void ReadNodeAffinity(const Field& affinity, NodeRules& rules);
std::vector<Taint> ReadTaints(const Field& taints);
std::vector<Toleration> ReadTolerations(const Field& tolerations);
Value WriteToleration(const Toleration& toleration);

}  // namespace berth::manifest
