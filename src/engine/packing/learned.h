// berth's own policy: a pod goes where the least worth is lost (appraisal.h), with scarce nodes marked up
// (scarcity.h). It knows only the pods that it has seen.
#pragma once

#include "engine/packing/packer.h"

namespace berth {

std::unique_ptr<Packer> MakeLearnedPacker(NodeIndex& index);

}  // namespace berth
