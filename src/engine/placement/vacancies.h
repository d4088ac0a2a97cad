// How many pods of one demand each node has room for.
#pragma once

#include "engine/placement/node_finder.h"
#include "engine/placement/tight_fit.h"

namespace berth::engine {

// Of `nodes`, in their order, those that its rules allow and that have room. None is counted past `most`. What the pods
// ask of each other is weighed within a node, and not between nodes.
Vacancies FindVacancies(const NodeFinder& finder, std::span<const NodeId> nodes, std::int64_t most,
                        NanoGpu budget = {kSaturated});

std::int64_t CountPods(std::span<const Vacancy> vacancies);

}  // namespace berth::engine
