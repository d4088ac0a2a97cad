// Fragmentation gradient descent (Weng et al., "Beware of Fragmentation", USENIX ATC 2023), for comparison.
//
// A node's fragmentation is the free GPU that a typical pod could not use, as a mean over the kinds that make up 95%
// of the workload. A pod goes where that grows least. As in the paper, memory is ignored, scores are whole numbers up
// to 100, and ties go by a random order of the nodes. Unless it is told the workload, it uses the pods seen so far.
#pragma once

#include "engine/packing/packer.h"

namespace berth::engine {

std::unique_ptr<Packer> MakeFgdPacker(NodeIndex& index);

}  // namespace berth::engine
