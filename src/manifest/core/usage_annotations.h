// The labels and annotations on use and cost: what a card costs, when an idle one is taken back, and what a simulated
// one reports.
#pragma once

#include "api/field.h"
#include "base/clock.h"

namespace berth::manifest {

// Node label: the price of one GPU, in dollars per hour.
inline constexpr const char* kPriceLabel = "berth.dev/gpu-price";
// Labels on a pod, its owner or a simulated node: simulated use as a percent of the allocation; "none" for no reading.
inline constexpr const char* kSimulatedComputeLabel = "berth.dev/simulated-compute";
inline constexpr const char* kSimulatedMemoryLabel = "berth.dev/simulated-memory";

// Idle policy annotations. They are read from a workload's HardwareProfile, LocalQueue or ClusterQueue, whichever is
// the first to have kIdleAfterAnnotation.
inline constexpr const char* kIdleAfterAnnotation = "berth.dev/idle-after";
inline constexpr const char* kIdleWhenAnnotation = "berth.dev/idle-when";
inline constexpr const char* kIdleNoticeAnnotation = "berth.dev/idle-notice";
inline constexpr const char* kIdleBelowAnnotation = "berth.dev/idle-below";
// On a cluster: who created a workload; and the monitor's warning and reclaim messages for a pod, as "POD_UID text".
inline constexpr const char* kOwnerAnnotation = "berth.dev/owner";
inline constexpr const char* kWarningAnnotation = "berth.dev/warning";
inline constexpr const char* kReclaimAnnotation = "berth.dev/reclaim";
inline constexpr const char* kReclaimAndHoldAnnotation = "berth.dev/reclaim-and-hold";  // No other job waits.

// Millisecond times in a pod's status on a standalone server; the standard times are too coarse to bill short runs.
inline constexpr const char* kStartMs = "startTimeMs";
inline constexpr const char* kEndMs = "endTimeMs";

// The reason recorded when a workload is evicted, or a notebook stopped, for being idle.
inline constexpr const char* kIdle = "Idle";

struct IdlePolicy {
  Duration after{};  // Zero for never.
  Duration notice{};
  double below = 0;  // GPU utilization, in percent, below which a workload is idle.
  bool only_for_others = false;
};

// Returns nullopt if kIdleAfterAnnotation is absent.
std::optional<IdlePolicy> ReadIdlePolicy(const Field& annotations);
// Validates the price, simulated-use and idle-policy labels and annotations of any object or template.
void CheckUsageMetadata(const Field& metadata);
// The monitor's message in this annotation, or "" if there is none for this pod's UID.
std::string MonitorMessageOn(const Value& pod, const char* annotation);

}  // namespace berth::manifest
