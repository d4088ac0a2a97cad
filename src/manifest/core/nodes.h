// The three kinds that describe nodes.
#pragma once

#include <vector>

#include "api/field.h"
#include "model/node.h"

namespace berth::manifest {

inline constexpr std::int64_t kMaxNodes = 20'000;
// On a node that berth describes itself. It bounds the processes that jobs which ask for nothing can start.
inline constexpr std::int64_t kPodsPerNode = 1000;

// Takes a Node, a GpuNode or a SimulatedNode. Only the last can stand for several. The cards of the last two are
// not yet advertised; see model/feature_discovery.h.
std::vector<Node> ReadNodes(const Field& object);
// Takes a CSINode. See kAttachable.
Resources ReadVolumeLimits(const Value& object);

Value WriteQuantities(const Resources& resources);

Value WriteGpuNode(const Node& node);
// As Kubernetes' Node, for `get nodes`.
Value WriteNode(const Node& node);

// A Node object of the same name adds its labels and taints, and its allocatable amounts, to a node with known cards.
void Overlay(Node& node, const Node& plain);

}  // namespace berth::manifest
