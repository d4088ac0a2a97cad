// Mistakes between the GPU Operator's files, the nodes that they are for, and the pods that ask for those nodes' cards.
#pragma once

#include <vector>

#include "api/field.h"
#include "model/gpu_config.h"

namespace berth::checks {

// Sets up and advertises a node whose cards are known, and reports at `labels` why it cannot be as they ask.
// `complete` says that the values were given.
void CheckNodeSetup(Node& node, const GpuConfig& config, bool complete, const Field& labels);
// The same, for a plain Node whose labels name a model that berth knows. It stays as it is.
void CheckPlainNodeSetup(const Node& node, const GpuConfig& config, bool complete, const Field& labels);

// Warns of each GPU resource of the pod that none of the nodes offers. Without nodes it goes by `config`, if not null.
void CheckOffered(const Field& pod, const std::vector<Node>& nodes, const GpuConfig* config);

}  // namespace berth::checks
