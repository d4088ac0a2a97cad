// berth's own packing policy: a pod goes to the node whose score (engine/packing/node_score.h) drops least, with a
// penalty on scarce nodes (scarcity.h). The policy learns only from the pods seen so far.
#pragma once

#include "engine/packing/packer.h"

namespace berth::engine {

std::unique_ptr<Packer> MakeLearnedPacker(NodeIndex& index);

}  // namespace berth::engine
