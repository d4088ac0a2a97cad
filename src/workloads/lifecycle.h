// The rules of a workload's life that one server, the controller and `plan` share. Each is a pure function, and the
// back ends only carry the result out.
#pragma once

#include "manifest/catalog.h"
#include "manifest/core/attempts.h"
#include "workloads/membership.h"

namespace berth::workloads {

// With "true", a workload that its user has suspended stays so.
inline constexpr const char* kHoldAnnotation = "berth.dev/hold";
inline bool IsHeld(const Value& owner) { return AnnotationOf(owner, kHoldAnnotation) == "true"; }

// Whether a queue runs a workload with this pod even if it is suspended, as under Kueue. The namespace's `default`
// queue does that only for GPUs, so that a Job which has nothing to do with berth can be paused.
bool IsTakenByQueue(const manifest::Catalog& catalog, const manifest::PodSpec& pod, const std::string& ns);

// Nothing if the pod may start despite it.
std::optional<Wait> WhySuspended(Suspension suspension, const manifest::Catalog& catalog, const manifest::PodSpec& pod,
                                 const std::string& ns);

// Whether the rest of a gang stops when a member is lost or finds no node. The pods of a Deployment or a StatefulSet go
// on serving.
inline bool RestartsWhole(std::string_view kind) { return kind != "Deployment" && kind != "StatefulSet"; }
// The cause, when `placed` of its pods have waited `timeout` for the others.
manifest::Disruption SplitGang(std::int64_t placed, std::int64_t size, Duration timeout);

}  // namespace berth::workloads
