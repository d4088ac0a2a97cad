// Formats admission's quota and node shortages as messages for users.
#pragma once

#include <string>

#include "engine/admission/admission.h"

namespace berth::engine {

// Whether a shortage is on the cluster as it is now, or on an empty one.
enum class Tense : std::uint8_t { kNow, kEver };

std::string Describe(const QuotaShortage& shortage, const QuotaTree& tree);
// `pods` is the pod count of the whole workload. The fleet must be as it was before the failed admission.
std::string Describe(const NodeShortage& shortage, std::int64_t pods, const QuotaTree& tree, Placer& placer,
                     Tense tense);

}  // namespace berth::engine
