// The network topology between nodes, and a gang's requirements on it. A topology level is a node label, and the nodes
// that share one value of it form a domain.
#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <vector>

#include "base/text.h"
#include "model/selector.h"

namespace berth::inline model {

inline constexpr const char* kHostnameLabel = "kubernetes.io/hostname";
inline constexpr const char* kNetworkLabel = "berth.dev/network";  // On bought nodes that share an RDMA network.
inline constexpr const char* kNebiusFabricLabel = "topology.nebius.com/gpu-cluster-id";
inline constexpr const char* kOciFabricLabel = "oci.oraclecloud.com/rdma.hpc_island_id";
// A level that is no label: the RDMA fabric, by RdmaFabricOf(). The nodes without one form one more domain.
inline constexpr const char* kFabricLevel = "RDMA fabric";
// Gangs avoid a node on which this label is kSlow, unless they have a toleration with the label's key.
inline constexpr const char* kFabricLabel = "berth.dev/fabric";
inline constexpr const char* kSlow = "slow";

// The topology labels of nodes that berth bought, and those of Nebius and of OCI, each with its widest level first.
const Strings& CloudLevels();
// Whether a label value names a real domain: false if empty, or a cloud's placeholder for an unknown location.
inline bool NamesDomain(std::string_view value) { return !value.empty() && value != "no-imds-data"; }

// The name of a node's RDMA fabric, or "". NCCL cannot use RDMA between two fabrics.
std::string_view RdmaFabricOf(const Labels& labels);

// Requires each block of `size` consecutive ranks to be placed in one domain of `level`.
struct FabricSlice {
  std::string level;
  std::int64_t size = 1;

  auto operator<=>(const FabricSlice&) const = default;
};

struct TopologyRequest {
  std::string pod_set_group;  // Pods with equal requests are placed as one group. This keeps roles separate.
  std::string level;
  bool required = false;
  bool unconstrained = false;       // The pods are packed like any others, ignoring topology.
  std::vector<FabricSlice> slices;  // Widest level first. Each slice size divides the one before.
  std::string beside;               // A node that already runs a pod of the pod set group.

  auto operator<=>(const TopologyRequest&) const = default;

  // Whether the request is a hard constraint, which can keep pods pending although nodes have room.
  [[nodiscard]] bool binds() const { return required || !slices.empty(); }
};

}  // namespace berth::inline model
