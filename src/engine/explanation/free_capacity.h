// How much of something the nodes that a pod may use have free, without looking at each of them.
#pragma once

#include "engine/placement/node_finder.h"

namespace berth::engine {

struct FreeCapacity {
  Total sum = 0;  // Only for cards, and for a resource of which no node has enough.
  Total most = 0;
  const Node* where = nullptr;
};

// All require rules that allow some node.
FreeCapacity SupplyOf(const NodeFinder& finder, ResourceId resource);
// The cards that have room for the pod's share of one, in thousandths.
FreeCapacity SupplyOfCards(const NodeFinder& finder);
// Of a resource that IsPartResource().
FreeCapacity SupplyOfParts(const NodeFinder& finder, const std::string& resource);
// The most on one card: in bytes for a share of memory, and otherwise in thousandths.
FreeCapacity SupplyOfShare(const NodeFinder& finder);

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
