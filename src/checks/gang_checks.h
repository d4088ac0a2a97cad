// The mistakes of workloads that span nodes.
#pragma once

#include "model/queue.h"
#include "workloads/sets.h"

namespace berth::checks {

// Takes the roles of one gang. `nodes` is empty where none are known, and RDMA is then taken to exist.
void CheckGang(const std::vector<workloads::GangRole>& roles, const std::vector<Node>& nodes, const Policy& policy,
               bool on_one_server, Findings& findings);

// Whether an MPIJob's launcher asks for more processes than its workers have slots.
void CheckMpiSlots(const Field& set, const workloads::SetSpec& spec);

}  // namespace berth::checks
