// Moves the last pods off a bought node, so that it can go.
#pragma once

#include "engine/moving/moves.h"

namespace berth::engine {

// The node's pods but the `ignored`. None unless they are all movable, and use at most half of its GPUs.
Strings FindPodsToMoveOff(const ClusterState& cluster, const std::string& node, const std::set<std::string>& ignored);

// Empties each node of ClusterState::to_empty whose pods all fit on nodes that stay anyway.
void EmptyNodes(ClusterState& cluster, Plan& plan);

}  // namespace berth::engine
