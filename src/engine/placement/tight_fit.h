// Spreads a gang over as little of the network as will hold it.
//
// It uses the fewest domains of the widest level; among such ways, the fewest of the next; and so on down to the nodes.
// That is exact for up to 1,024 pods, and nearly so above. Where ways tie, it takes the domains that are nearest to
// the rest of the gang, then those that the pods prefer, and then those with the least room, so that large ones stay
// whole.
#pragma once

#include "engine/placement/fabric.h"

namespace berth::engine {

struct Vacancy {
  NodeId node = kNoNode;
  std::int64_t pods = 0;
  std::int64_t preference = 0;
  std::int64_t free_milli_gpus = 0;
};
using Vacancies = std::vector<Vacancy>;  // Sorted as in Fabric::nodes().

struct Fit {
  std::int64_t pods = 0;
  int within = kWholeFleet;                            // All pods must be in one domain of this level.
  std::vector<std::pair<int, std::int64_t>> slices{};  // Each FabricSlice's level and size.
  NodeId near = kNoNode;
};

// The nodes to use, with the pods for each. Empty if they do not fit.
Vacancies FitTightly(const Fabric& fabric, const Vacancies& vacancies, const Fit& fit);

}  // namespace berth::engine
