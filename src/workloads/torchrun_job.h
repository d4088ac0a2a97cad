// The Job of `berth run --nodes`: a gang with one pod on each node, whose pods are told what torchrun needs to know.
#pragma once

#include "api/object.h"

namespace berth::workloads {

// Turns a named single-pod Job into one with a pod on each of `nodes` nodes. `processes` is torchrun's count per node.
void SpreadOverNodes(Value& job, std::int64_t nodes, const std::string& processes);
// The node count of a `berth run --nodes` Job or of its pod; 0 for any other object.
std::int64_t CountRanks(const Value& job);

// Tells the Job's pods the address and port on which rank 0 listens.
void SetRendezvous(Value& job, const std::string& address, int port);

}  // namespace berth::workloads
