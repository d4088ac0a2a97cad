// The network between nodes, and what a gang asks of it. A level is a node label, and the nodes that have one value
// of it are a domain.
#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <vector>

#include "base/text.h"

namespace berth::inline model {

inline constexpr const char* kHostnameLabel = "kubernetes.io/hostname";
inline constexpr const char* kNetworkLabel = "berth.dev/network";  // On bought nodes that share an RDMA network.
inline constexpr const char* kNebiusFabricLabel = "topology.nebius.com/gpu-cluster-id";
inline constexpr const char* kOciFabricLabel = "oci.oraclecloud.com/rdma.hpc_island_id";
// Gangs keep off a node on which this label is kSlow, unless they have a toleration with its key.
inline constexpr const char* kFabricLabel = "berth.dev/fabric";
inline constexpr const char* kSlow = "slow";

// That of bought nodes, and those of Nebius and of OCI, each from the widest.
const Strings& CloudLevels();
// False for what a cloud writes where it does not know.
inline bool NamesDomain(std::string_view value) { return !value.empty() && value != "no-imds-data"; }

// Each run of so many ranks stays in one domain.
struct FabricSlice {
  std::string level;
  std::int64_t size = 1;

  auto operator<=>(const FabricSlice&) const = default;
};

struct TopologyRequest {
  std::string
      pod_set_group;  // Pods with equal wishes are placed as one. This keeps apart the roles that are not to be.
  std::string level;
  bool required = false;
  bool unconstrained = false;       // It is packed like any other pods.
  std::vector<FabricSlice> slices;  // From the widest. Each size divides the one before.
  std::string beside;               // A node on which some of the pod set group runs already.

  auto operator<=>(const TopologyRequest&) const = default;

  // Whether it can be refused although there is room.
  [[nodiscard]] bool binds() const { return required || !slices.empty(); }
};

}  // namespace berth::inline model
