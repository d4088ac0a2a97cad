// Validation of multi-node workloads.
#pragma once

#include "model/queue.h"
#include "workloads/sets.h"

namespace berth::checks {

// Checks one gang's topology and RDMA settings. `nodes` is empty if none are known; RDMA is then assumed to exist.
void CheckGang(const std::vector<workloads::GangRole>& roles, const std::vector<Node>& nodes, const Policy& policy,
               bool on_one_server, Findings& findings);

// Warns if an MPIJob's launcher asks for more processes than its workers have slots.
void CheckMpiSlots(const Field& set, const workloads::SetSpec& spec);

}  // namespace berth::checks
