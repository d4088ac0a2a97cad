// Measures the free capacity of the nodes that a pod may use, without visiting each node.
#pragma once

#include "engine/placement/node_finder.h"

namespace berth::engine {

struct FreeCapacity {
  Total sum = 0;  // Total over the nodes. Valid only for cards, and for a resource of which no node has enough.
  Total most = 0;
  const Node* where = nullptr;
};

// All these functions require that the pod's node rules allow at least one node.
FreeCapacity FreeCapacityOf(const NodeFinder& finder, ResourceId resource);
// The cards that have room for the pod's share of one, in thousandths.
FreeCapacity FreeCapacityOfCards(const NodeFinder& finder);
// The free time slots, MPS slots or MIG instances of this resource name; see IsPartResource().
FreeCapacity FreeCapacityOfParts(const NodeFinder& finder, const std::string& resource);
// The most free on one card: in bytes if the pod asks for GPU memory, and otherwise in thousandths.
FreeCapacity FreeCapacityOfShare(const NodeFinder& finder);

// Visits the first node of each group that the pod may use, with the size of the group.
template <class Visit>
void ForEachGroup(const NodeFinder& finder, Visit visit) {
  const Reach& reach = finder.reach();
  const NodeIndex& index = finder.placer().index;
  for (const Reach::Part& node : reach.nodes) visit(node.id, 1);
  for (const Reach::Part& pool : reach.pools) {
    for (GroupId id = index.pools()[pool.id].newest; id != kNoGroup; id = index.group(id).older)
      visit(NodeOf(index.group(id).first), std::ssize(index.group(id).members));
  }
}

}  // namespace berth::engine
