// The labels and annotations on use and cost: what a card costs, when an idle one is taken back, and what a simulated
// one reports.
#pragma once

#include "api/field.h"
#include "base/clock.h"

namespace berth::manifest {

// Labels. On a node: dollars for one card and hour.
inline constexpr const char* kPriceLabel = "berth.dev/gpu-price";
// On a pod, its owner or its simulated node: a percent of what the pod holds, or "none" for no reading.
inline constexpr const char* kSimulatedComputeLabel = "berth.dev/simulated-compute";
inline constexpr const char* kSimulatedMemoryLabel = "berth.dev/simulated-memory";

// Annotations on a HardwareProfile, a LocalQueue or a ClusterQueue. The first of these with kIdleAfterAnnotation
// counts.
inline constexpr const char* kIdleAfterAnnotation = "berth.dev/idle-after";
inline constexpr const char* kIdleWhenAnnotation = "berth.dev/idle-when";
inline constexpr const char* kIdleNoticeAnnotation = "berth.dev/idle-notice";
inline constexpr const char* kIdleBelowAnnotation = "berth.dev/idle-below";
// On a cluster: who has made a workload. And what the monitor says of a pod, after that pod's uid and a blank.
inline constexpr const char* kOwnerAnnotation = "berth.dev/owner";
inline constexpr const char* kWarningAnnotation = "berth.dev/warning";
inline constexpr const char* kReclaimAnnotation = "berth.dev/reclaim";

// In a pod's status on one server, since the usual times are too coarse to bill a short run by.
inline constexpr const char* kStartMs = "startTimeMs";
inline constexpr const char* kEndMs = "endTimeMs";

// The reason of an eviction, or of a notebook's stop.
inline constexpr const char* kIdle = "Idle";

struct IdlePolicy {
  Duration after{};  // Zero for never.
  Duration notice{};
  double below = 0;  // Percent.
  bool only_for_others = false;
};

// Nothing if it has no kIdleAfterAnnotation.
std::optional<IdlePolicy> ReadIdlePolicy(const Field& annotations);
// Of any object or template.
void CheckUseMarks(const Field& metadata);
// What the monitor has said of this very pod under this annotation, or "".
std::string MonitorsWordOn(const Value& pod, const char* annotation);

}  // namespace berth::manifest
