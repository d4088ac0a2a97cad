// Sentences, with figures, for what admission ran into.
#pragma once

#include <string>

#include "engine/admission/admission.h"

namespace berth::engine {

// Whether a shortage is one of today, or one on a fleet where nothing runs.
enum class Tense : std::uint8_t { kNow, kEver };

std::string Describe(const QuotaShortage& shortage, const QuotaTree& tree);
// `pods` counts the whole workload. The fleet is as it was before the attempt.
std::string Describe(const NodeShortage& shortage, std::int64_t pods, const QuotaTree& tree, Placer& placer,
                     Tense tense);

}  // namespace berth::engine
