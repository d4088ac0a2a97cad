// The Job of `berth run --nodes`: a gang with one pod on each node, whose pods are told what torchrun needs to know.
#pragma once

#include "api/object.h"

namespace berth::workloads {

// Takes a Job of one pod that has its name. `processes` is how many torchrun starts on each node.
void SpreadOverNodes(Value& job, std::int64_t nodes, const std::string& processes);
// 0 unless it is such a Job, or a pod of one.
std::int64_t CountRanks(const Value& job);

// Where rank 0 listens.
void SetRendezvous(Value& job, const std::string& address, int port);

}  // namespace berth::workloads
