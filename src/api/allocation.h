// The berth.dev/allocation annotation: the decision for a pod, stored on the pod. All use of cards and quota is
// rebuilt from these after a restart.
#pragma once

#include <optional>

#include "document/value.h"
#include "model/workload.h"

namespace berth::inline api {

// Writes the annotation. Also sets spec.nodeName, and the human-readable annotation berth.dev/gpus.
void WriteAllocation(Value& pod, const Allocation& allocation);
std::optional<Allocation> ReadAllocation(const Value& pod);
bool HasAllocation(const Value& pod);

// Write and read the allocation's "gpus" list.
Value WriteHeldCards(const std::vector<HeldCard>& cards);
std::vector<HeldCard> ReadHeldCards(const Value& list);

}  // namespace berth::inline api
