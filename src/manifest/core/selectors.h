// Selectors, affinity, taints and tolerations, as the kinds that have them spell them.
#pragma once

#include <vector>

#include "api/field.h"
#include "model/workload.h"

namespace berth::manifest {

// matchLabels and matchExpressions.
Selector ReadLabelSelector(const Field& selector);
// nodeSelectorTerms.
std::vector<NodeTerm> ReadNodeTerms(const Field& required);
void ReadNodeAffinity(const Field& affinity, NodeRules& rules);
std::vector<Taint> ReadTaints(const Field& taints);
std::vector<Toleration> ReadTolerations(const Field& tolerations);
Value WriteToleration(const Toleration& toleration);

}  // namespace berth::manifest
