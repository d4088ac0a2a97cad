// How many pods of one demand each node has room for.
#pragma once

#include "engine/placement/node_finder.h"
#include "engine/placement/tight_fit.h"

namespace berth::engine {

// The `nodes`, in order, that the pod's rules allow and that have room, each with a pod count capped at `most`.
// Constraints among these pods are checked within a node, but not between nodes.
Vacancies FindVacancies(const NodeFinder& finder, std::span<const NodeId> nodes, std::int64_t most,
                        NanoGpu budget = {kSaturated});

std::int64_t CountPods(std::span<const Vacancy> vacancies);

}  // namespace berth::engine
