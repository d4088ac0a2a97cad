// A pod as it was written. manifest/catalog.h resolves the names in it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "api/field.h"
#include "manifest/core/container.h"
#include "manifest/core/gpu_request.h"
#include "manifest/core/pod_group.h"

namespace berth::manifest {

enum class RestartPolicy : std::uint8_t { kAlways, kOnFailure, kNever };

// With a DeviceClass's name appended: an extended resource that stands for its devices.
inline constexpr std::string_view kClassResourcePrefix = "deviceclass.resource.kubernetes.io/";

// An entry of spec.resourceClaims. It has a claim or a template.
struct ClaimReference {
  std::string name;
  std::string claim;
  std::string claim_template;

  bool operator==(const ClaimReference&) const = default;
};

struct PodSpec {
  std::vector<Container> containers;  // In the order in which they start.
  Resources pod_requests;             // spec.resources, which replaces the containers' sum.
  Resources overhead;
  NodeRules rules;
  PodConstraints constraints;  // The namespace, labels and volumes are not filled in.
  Strings claims;
  GpuRequest gpu_request;
  std::optional<TopologyRequest> fabric;
  std::uint32_t user = 0;     // See Demand::user.
  std::uint32_t suspect = 0;  // See Demand::suspect.

  std::string submitter;  // "UID:GID" on one server, and a user's name on Kubernetes. Empty if it is not known.
  std::string queue;
  std::string profile;
  std::string profile_namespace;
  std::string workload_priority_class;
  std::string priority_class;
  std::optional<std::int64_t> priority;
  bool may_preempt = true;

  PodGroupName group;
  Strings gates;
  std::string unhonoured;  // Describes an unsupported feature that the pod needs; empty if there is none.

  RestartPolicy restart = RestartPolicy::kAlways;
  std::int64_t grace_seconds = 0;
  std::optional<std::int64_t> deadline_seconds;
  std::optional<Duration> checkpoint_every;  // See Workload::checkpoint_every.
  bool refuses_moves = false;
  std::vector<ClaimReference> resource_claims;
  bool names_device_class = false;  // A container asks for a resource with kClassResourcePrefix.

  bool operator==(const PodSpec&) const = default;
  // Whether it gets devices through DRA on every node.
  [[nodiscard]] bool has_claims() const { return names_device_class || !resource_claims.empty(); }
};

inline constexpr std::int64_t kMaxReplicas = 100'000;
inline constexpr size_t kMaxContainers = 100;

// The smaller of activeDeadlineSeconds and what is left of max-exec-time-seconds, which counts all the object's runs.
std::optional<std::int64_t> ReadDeadline(const Field& pod_or_job);

// Takes a Pod or a pod template.
PodSpec ReadPod(const Field& pod);

// The resource requests of the whole pod, including its overhead.
Resources RequestsOf(const PodSpec& pod);
// The pod's own limit of CPU or memory, or else what its containers' limits come to. 0 unless each has one.
std::int64_t LimitOf(const Value& pod, const char* resource);
// Whether the pod requests any GPU, whole or in part.
bool WantsGpus(const PodSpec& pod);
// Whether berth should schedule the pod, given that its namespace has opted in.
bool IsForBerth(const PodSpec& pod);
// Whether any container requests kShareResource, which ReadPod() counts as nvidia.com/gpu.
bool AsksForShares(const Value& pod);
// Accounts for in-place resizing: raises each container's requests in `spec` to what its status says it still holds.
void ApplyResizes(const Value& pod, PodSpec& spec);

}  // namespace berth::manifest
