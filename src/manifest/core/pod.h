// A pod as it was written. manifest/catalog.h resolves the names in it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "api/field.h"
#include "manifest/core/container.h"
#include "manifest/core/gpu_request.h"

namespace berth::manifest {

enum class RestartPolicy : std::uint8_t { kAlways, kOnFailure, kNever };

struct PodSpec {
  std::vector<Container> containers;  // In the order in which they start.
  Resources pod_requests;             // spec.resources, which replaces the containers' sum.
  Resources overhead;
  NodeRules rules;
  PodConstraints constraints;  // Without namespace, labels and volumes.
  Strings claims;
  GpuRequest gpu_request;
  std::optional<TopologyRequest> fabric;
  std::uint32_t user = 0;     // See Demand::user.
  std::uint32_t suspect = 0;  // Likewise.

  std::string queue;
  std::string profile;
  std::string profile_namespace;
  std::string workload_priority_class;
  std::string priority_class;
  std::optional<std::int64_t> priority;
  bool may_preempt = true;

  std::string group;  // A Kueue pod group.
  std::int64_t group_size = 0;
  Strings gates;
  std::string unhonoured;  // Something it needs that berth cannot give, as a sentence; empty if nothing.

  RestartPolicy restart = RestartPolicy::kAlways;
  std::int64_t grace_seconds = 0;
  std::optional<std::int64_t> deadline_seconds;

  bool operator==(const PodSpec&) const = default;
};

inline constexpr std::int64_t kMaxReplicas = 100'000;
inline constexpr size_t kMaxContainers = 100;

// The earlier of a deadline and of what is left of the object's max-exec-time-seconds, which counts all its runs.
std::optional<std::int64_t> ReadDeadline(const Field& pod_or_job);

// Takes a Pod or a pod template.
PodSpec ReadPod(const Field& pod);

// Of the whole pod, with its overhead.
Resources RequestsOf(const PodSpec& pod);
// Whole or in part.
bool WantsGpus(const PodSpec& pod);
// Whether it is berth's to schedule, in a namespace that is opted in.
bool IsForBerth(const PodSpec& pod);
// Whether a container asks the kubelet for kShareResource, which its PodSpec has as nvidia.com/gpu.
bool AsksForShares(const Value& pod);
// While a running pod is resized, each container holds the larger of what it had and what it asks.
void AdmitResizes(const Value& pod, PodSpec& spec);

}  // namespace berth::manifest
