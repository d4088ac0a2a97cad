// A machine and its cards.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/link.h"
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
  Bytes memory;         // What jobs can have.
  int numa_node = -1;
  std::string cpus;  // The CPUs of that NUMA node, as "0-31,64-95"; empty if unknown.
  int minor = -1;    // The N of /dev/nvidiaN.
  std::string bus_id;
  std::uint32_t pci_id = 0;  // Device and vendor, as mig-parted writes them: 0x233010DE.
  std::string fault;         // What is wrong with it. Its jobs cannot go on.
  std::string withheld;      // Why else it takes no new work.
  std::vector<OutsideProcess> outside;

  MigGeometry geometry;
  // These two say what it is to be. It gets there once no holder is in the way.
  MigMode mig = MigMode::kOff;
  MigLayout layout;
  bool managed = false;         // Whether a config asks for them. Otherwise they say what it is, and it is left so.
  std::vector<CardPart> parts;  // See Advertise().

  // A fault in MIG instances, which leaves the rest of the card in service.
  Slices failed_slices = 0;
  std::string instance_fault;
  // The small processes of a desktop. They keep no job off the card, and their memory is not part of `memory`.
  std::string desktop;
  Bytes desktop_memory;
  bool draining = false;  // Its jobs are to move. See model/gpu_labels.h.

  [[nodiscard]] Bytes total_memory() const { return {memory.value + desktop_memory.value}; }
  // What is wrong with the card, or with these slices of it; empty if nothing is.
  [[nodiscard]] const std::string& FaultIn(Slices slices) const {
    return fault.empty() && (failed_slices & slices) != 0 ? instance_fault : fault;
  }
  [[nodiscard]] const std::string& FaultIn(const Portion& portion) const;
  [[nodiscard]] bool usable() const { return fault.empty() && withheld.empty() && outside.empty(); }
  [[nodiscard]] bool plain() const { return mig == MigMode::kOff && parts.empty(); }
  // Whether it can be held so, as it is to be.
  [[nodiscard]] bool Takes(const Portion& portion) const {
    return portion.is_part() ? FindPart(portion) >= 0 : plain();
  }
  [[nodiscard]] int FindPart(const Portion& portion) const;  // Its place in `parts`, or -1.
  bool operator==(const Card&) const = default;
};

// For a portion that has a fault: the card's UUID, and if the fault is not of the whole card, which instance it is.
std::string NameFailure(const Card& card, const Portion& portion);

// An RDMA adapter.
struct Adapter {
  std::string name;         // "mlx5_0"
  std::vector<Link> links;  // To each card.

  bool operator==(const Adapter&) const = default;
};

// On a node: berth stops its pods there, and starts no more.
inline constexpr const char* kDrainLabel = "berth.dev/drain";
// Stands for a kubelet's word that its machine is going down.
inline constexpr const char* kShutdownTaint = "berth.dev/shutting-down";
// What a node offers that has adapters and is served by berth.
inline constexpr const char* kRdmaResource = "rdma/berth";
inline constexpr int kRdmaUsers = 64;

struct Node {
  std::string name;
  Labels labels;
  std::vector<Taint> taints;
  Resources allocatable;
  // Empty where berth knows only how many GPUs there are. It then counts them, but chooses and shares none.
  std::vector<Card> cards;
  GpuTopology gpu_topology;
  bool simulated = false;
  Sharing sharing;
  std::string no_mps;   // Why no share can have MPS for now.
  std::string refusal;  // Why its cards are not set up as its config asks; empty if they are.
  std::vector<Adapter> adapters;
  // If it is not empty, no pod can stay, whatever it tolerates. It follows the node's name: "is being drained".
  std::string departure;
  bool lost = false;  // It is too late for its pods to stop by themselves.

  bool operator==(const Node&) const = default;
};

// Sets `departure` and `lost` from the node's labels and taints.
void NoteDeparture(Node& node);

// Also tells its topology of them. Requires a link for each card.
void SetAdapters(Node& node, std::vector<Adapter> adapters);
// The value of NCCL_IB_HCA that picks the adapters next to cards; or all, if none is. Empty if it has none.
std::string SelectAdapters(const Node& node);

// "4 time slots", "MIG 2x1g.10gb 3g.40gb", "MIG on demand"; "" for a plain card.
std::string DescribeSharing(const Card& card);

// "0-3,8" as its members.
std::optional<std::vector<int>> ParseNumberList(std::string_view text);
// The reverse, for sorted numbers.
std::string FormatNumberList(const std::vector<int>& numbers);

}  // namespace berth::inline model
