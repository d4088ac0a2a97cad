// Code shared by all parents: workloads such as TrainJob and CronJob. See workloads/integration.h.
#pragma once

#include "workloads/integration.h"

namespace berth::workloads {

// The parent's children, owned by it and with its queue and priority. Without `find`, a plain runtime is assumed.
std::vector<Value> ChildrenOf(const Field& parent, const FindObject& find = nullptr);

// Whether an owner of this kind passes its queue to its pods itself, or has none, so that its owners do not matter.
bool EndsLineage(const Value& reference);
// The most owners that berth follows above a pod's own.
inline constexpr int kMaxAncestors = 8;

// Gives an object the queue and priority labels that its ancestor has.
void InheritLabels(Value& object, const Value& ancestor);

// For MakeChildren(): a child with its parent's name.
Value MakeChild(const Field& parent, std::string_view api_version, std::string_view kind, Value spec);
// For MakeChildren(): sets each member of `from` in the map `into[key]`.
void MergeMap(Value& into, std::string_view key, const Value& from);

}  // namespace berth::workloads
