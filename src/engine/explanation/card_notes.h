// Notes for a pending reason, on cards that are out of service or shared in a way that the pod cannot use.
#pragma once

#include <string>

#include "engine/placement/node_finder.h"

namespace berth::engine {

// A few notes on the nodes that the pod may use, each after "; ". Empty if there is nothing to say.
std::string NoteCards(const NodeFinder& finder);

}  // namespace berth::engine
