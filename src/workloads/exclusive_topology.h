// Exclusive topology, of a JobSet's Jobs or a LeaderWorkerSet's groups. Their controllers give the first pod an
// affinity, and make the others once it has a node. berth gives all of them an affinity of its own instead, in memory
// only, so that it chooses a domain that holds them all.
#pragma once

#include "api/object.h"

namespace berth::workloads {

// Keeps the pods of `unit` in one domain of `level`, which no other unit of that `sort` shares. Drops the pod's terms
// on the controller's own label, `replaced_label`.
void GiveOwnDomain(Value& pod, std::string_view sort, const std::string& unit, const std::string& level,
                   std::string_view replaced_label);

}  // namespace berth::workloads
