// Reads ResourceClaims and their templates.
#pragma once

#include "manifest/dra/selector.h"
#include "model/workload.h"

namespace berth::manifest {

inline constexpr const char* kDraVersion = "resource.k8s.io/v1";
inline constexpr const char* kClaimFinalizer = "resource.kubernetes.io/delete-protection";
inline constexpr const char* kExtendedClaimAnnotation = "resource.kubernetes.io/extended-resource-claim";
inline constexpr const char* kAdminAccessLabel = "resource.kubernetes.io/admin-access";
inline constexpr const char* kChannelClass = "compute-domain-default-channel.nvidia.com";
// The name that `berth run` gives its pods' claim of a ComputeDomain's channel.
inline constexpr const char* kDomainClaim = "berth-nvlink";
inline constexpr size_t kMaxConsumers = 256;

// The `spec.devices` of a claim or a template.
struct WrittenClaim {
  Value devices;
  ClaimSpec spec;  // Without what the classes add.
  std::string fault;
  std::uint64_t hash = 0;
};

ClaimSpec ReadClaimSpec(const Field& devices, SelectorCache& selectors);

struct ResourceClaim {
  struct Consumer {
    std::string name;
    std::string uid;
    bool is_pod = false;
  };

  std::string uid;
  std::string version;
  std::shared_ptr<const WrittenClaim> written;
  bool is_deleting = false;
  bool has_finalizer = false;
  std::optional<Consumer> extends;  // The pod for whose extended resources it stands.
  std::vector<Consumer> reserved_for;
  // Each has only its request, id, admin access and consumed capacity.
  std::optional<std::vector<HeldDevice>> devices;
  std::vector<NodeTerm> nodes;  // Those that reach the devices; empty for all.

  [[nodiscard]] bool IsReservedFor(const std::string& pod_uid) const;
};

// Leaves `written` null.
ResourceClaim ReadResourceClaim(const Field& object);

// The entry of `devices.requests` or of its alternatives that a result names; null if there is none.
const Value& FindWrittenRequest(const Value& devices, const std::string& name);

}  // namespace berth::manifest
