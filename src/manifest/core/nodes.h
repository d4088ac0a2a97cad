// Reads and writes the three kinds that describe nodes: Node, GpuNode and SimulatedNode.
#pragma once

#include <vector>

#include "api/field.h"
#include "model/node.h"

namespace berth::manifest {

inline constexpr std::int64_t kMaxNodes = 20'000;
// Pod capacity of a node that berth describes itself. It bounds the processes started by jobs that request nothing.
inline constexpr std::int64_t kPodsPerNode = 1000;

// Reads a Node, a GpuNode or a SimulatedNode; only a SimulatedNode can expand to several. The GPUs of a GpuNode or
// SimulatedNode are not yet advertised as resources and labels; see model/feature_discovery.h.
std::vector<Node> ReadNodes(const Field& object);
// Reads from a CSINode how many volumes each CSI driver can attach. See kAttachable.
Resources ReadVolumeLimits(const Value& object);

Value WriteQuantities(const Resources& resources);

Value WriteGpuNode(const Node& node);
// Writes the node as a Kubernetes Node object, for `get nodes`.
Value WriteNode(const Node& node);

// Merges the labels, taints and allocatable amounts of `plain`, a Node of the same name, into a node with known GPUs.
void Overlay(Node& node, const Node& plain);

}  // namespace berth::manifest
