// Why a workload does not start. It has no rules of its own: it runs admission again with one obstacle at a time
// taken away, and words what admission refused.
#pragma once

#include <optional>
#include <vector>

#include "engine/admission.h"

namespace berth {

struct Circumstances {
  const Policy& policy;
  Fleet& fleet;
  Fleet& vacant;  // The same nodes, with nothing running and every card usable.
  Ledger& ledger;
};

// NeverFits, Quota, Topology or Capacity; nothing if it fits now. Leaves the circumstances as they were.
std::optional<Wait> Diagnose(const Circumstances& at, const ClusterQueue* queue, const std::vector<Batch>& batches);

}  // namespace berth
