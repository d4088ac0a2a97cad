// A machine and its cards.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/device.h"
#include "model/link.h"
#include "model/maintenance.h"
#include "model/quantity.h"
#include "model/selector.h"
#include "model/sharing.h"

namespace berth::inline model {

// A process that uses a card which berth did not give it.
struct OutsideProcess {
  std::int64_t pid = 0;
  std::string command;
  std::string user;
  bool operator==(const OutsideProcess&) const = default;
};

struct Card {
  std::string uuid;
  std::string product;  // As NVML names it: "NVIDIA L40S".
  Bytes memory;         // The memory available to jobs.
  int numa_node = -1;
  std::string cpus;  // The CPUs of that NUMA node, as "0-31,64-95"; empty if unknown.
  int minor = -1;    // The N of /dev/nvidiaN.
  std::string bus_id;
  std::uint32_t pci_id = 0;  // Device and vendor, as mig-parted writes them: 0x233010DE.
  std::string fault;         // Why the card has failed, if it has. Its jobs cannot continue.
  std::string withheld;      // Any other reason why the card takes no new jobs.
  std::vector<OutsideProcess> outside;

  MigGeometry geometry;
  // The desired MIG mode and layout. They are applied once no pod's allocation conflicts with them.
  MigMode mig = MigMode::kOff;
  MigLayout layout;
  bool managed = false;         // Whether a config sets `mig` and `layout`. If not, they are the card's current state.
  std::vector<CardPart> parts;  // See Advertise().

  // The slices of failed MIG instances, and their fault. The rest of the card stays in service.
  Slices failed_slices = 0;
  std::string instance_fault;
  // Small desktop processes on the card. They do not block jobs, and their memory is not part of `memory`.
  std::string desktop;
  Bytes desktop_memory;
  bool draining = false;  // The card's jobs are to be evicted. See model/gpu_labels.h.

  [[nodiscard]] Bytes total_memory() const { return {memory.value + desktop_memory.value}; }
  // What is wrong with the card, or with these slices of it; empty if nothing is.
  [[nodiscard]] const std::string& FaultIn(Slices slices) const {
    return fault.empty() && (failed_slices & slices) != 0 ? instance_fault : fault;
  }
  [[nodiscard]] const std::string& FaultIn(const Portion& portion) const;
  [[nodiscard]] bool usable() const { return fault.empty() && withheld.empty() && outside.empty(); }
  [[nodiscard]] bool plain() const { return mig == MigMode::kOff && parts.empty(); }
  // Whether the card's desired configuration offers this portion.
  [[nodiscard]] bool Takes(const Portion& portion) const {
    return portion.is_part() ? FindPart(portion) >= 0 : plain();
  }
  [[nodiscard]] int FindPart(const Portion& portion) const;  // The portion's index in `parts`, or -1.
  bool operator==(const Card&) const = default;
};

// Identifies a failed portion: the card's UUID, followed by "/START_SLICE" if only a MIG instance has failed.
std::string NameFailure(const Card& card, const Portion& portion);

// An RDMA adapter.
struct Adapter {
  std::string name;         // "mlx5_0"
  std::vector<Link> links;  // The adapter's link to each card, by card index.

  bool operator==(const Adapter&) const = default;
};

// A node label that makes berth stop its pods on the node and start no more.
inline constexpr const char* kDrainLabel = "berth.dev/drain";
// A taint that berth adds internally when a kubelet reports that its node is shutting down.
inline constexpr const char* kShutdownTaint = "berth.dev/shutting-down";
// The resource that berth's device plugin advertises on a node with RDMA adapters.
inline constexpr const char* kRdmaResource = "rdma/berth";
inline constexpr int kRdmaUsers = 64;

struct Node {
  std::string name;
  Labels labels;
  std::vector<Taint> taints;
  Resources allocatable;
  // Empty if berth knows only the node's GPU count. It then counts GPUs, but does not pick or share cards.
  std::vector<Card> cards;
  GpuTopology gpu_topology;
  bool simulated = false;
  Sharing sharing;
  std::string no_mps;   // Why MPS is currently unavailable for GPU shares; empty if it is available.
  std::string refusal;  // Why the node's GPU config could not be applied; empty if it was.
  std::vector<Adapter> adapters;
  // Why all pods must leave the node, whatever they tolerate, or empty. Follows the node name: "is being drained".
  std::string departure;
  bool is_closed = false;         // Its machine is being removed, so berth places no pod there, whatever it tolerates.
  bool lost = false;              // The node is dead, so its pods can no longer stop gracefully.
  double gpu_price = 0;           // Dollars for one card and hour; 0 if it has no price.
  MaintenanceWindow maintenance;  // The one that is announced or under way.
  Hashed<DeviceSet> devices;      // Null unless it reaches a ResourceSlice.

  bool operator==(const Node&) const = default;
};

// Sets `departure` and `lost` from the node's labels and taints.
void NoteDeparture(Node& node);
// Sets `maintenance` from the node's label, and `departure` while it is under way. Returns when that next changes.
Time NoteMaintenance(Node& node, Time now);

// Sets the node's RDMA adapters and records them in its GPU topology. Each adapter must have a link for each card.
void SetAdapters(Node& node, std::vector<Adapter> adapters);
// The NCCL_IB_HCA value that selects the adapters close to a card, or all if none is close. Empty without adapters.
std::string SelectAdapters(const Node& node);

// How a card is shared: "4 time slots", "MIG 2x1g.10gb 3g.40gb", "MIG on demand"; "" without MIG or replicas.
std::string DescribeSharing(const Card& card);

// Expands a list of ranges such as "0-3,8" into its numbers.
std::optional<std::vector<int>> ParseNumberList(std::string_view text);
// Formats sorted numbers as a list of ranges such as "0-3,8".
std::string FormatNumberList(const std::vector<int>& numbers);

}  // namespace berth::inline model
