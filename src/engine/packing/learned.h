// berth's own policy: a pod goes where the least worth is lost (engine/packing/node_score.h), with scarce nodes marked
// up (scarcity.h). It knows only the pods that it has seen.
#pragma once

#include "engine/packing/packer.h"

namespace berth::engine {

std::unique_ptr<Packer> MakeLearnedPacker(NodeIndex& index);

}  // namespace berth::engine
