// The search for a placement of a gang that greedy placement could not place: pods of mixed sizes, or with affinity to
// each other. It first looks for a quick proof that there is none, then places the pod sets in other orders, and last
// backtracks over single pods, within a bound.
#pragma once

#include "engine/admission/admission.h"

namespace berth::engine {

enum class SearchResult : std::uint8_t { kPlaced, kImpossible, kGaveUp };

// Requires that greedy placement has failed. Only with kPlaced does it change the trial: the pods are then placed in
// the order of their pod sets.
SearchResult SearchGangPlacement(Trial& trial, const FlavorCandidates& candidates);

}  // namespace berth::engine
