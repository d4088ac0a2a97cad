// Mistakes between the GPU Operator's files, the nodes that they are for, and the pods that ask for those nodes' cards.
#pragma once

#include <vector>

#include "api/field.h"
#include "model/gpu_config.h"

namespace berth::checks {

// Applies the MIG and sharing config to a node with known GPUs and advertises them. Reports at `labels` if the config
// that they select cannot be applied. `complete` says that the Helm values were given.
void CheckNodeSetup(Node& node, const GpuConfig& config, bool complete, const Field& labels);
// Like CheckNodeSetup(), for a plain Node whose labels name a GPU model that berth knows. Does not modify the node.
void CheckPlainNodeSetup(const Node& node, const GpuConfig& config, bool complete, const Field& labels);

// Warns of each GPU resource in the pod that no node offers. Without nodes, checks against `config` if it is not null.
void CheckOffered(const Field& pod, const std::vector<Node>& nodes, const GpuConfig* config);

}  // namespace berth::checks
