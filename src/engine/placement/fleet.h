// The nodes, and what is free on each. Footprints are the only thing that changes what is free.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "engine/placement/card_choice.h"
#include "engine/placement/device_state.h"
#include "model/node.h"
#include "model/workload.h"

namespace berth::engine {

// A resource's index in NodeState::free.
using ResourceId = size_t;
inline constexpr ResourceId kPodsId = 0;
inline constexpr ResourceId kCpuId = 1;
inline constexpr ResourceId kMemoryId = 2;
inline constexpr ResourceId kGpuId = 3;  // Used only on nodes whose individual cards berth does not know.

// A node keeps its id until it is removed.
using NodeId = int;
inline constexpr NodeId kNoNode = -1;

struct CardState {
  Total booked_bytes = 0;
  Bytes memory;  // A copy of Card::memory, since Card is too large to read at every step.
  int holders = 0;
};

// State that only shared cards need, kept out of CardState to keep that small.
struct CardSharing {
  std::vector<int> holders;       // Pod count per slot or MIG instance.
  int misfits = 0;                // Pods from before the card was reconfigured. It takes no new pods until they end.
  std::uint32_t users = 0;        // Sum of the MPS user ids of the card's pods. May overflow.
  int suspects = 0;               // Number of the card's pods that have a Demand::suspect.
  std::uint32_t suspect_sum = 0;  // Sum of their Demand::suspect values.
};

// Pods that were running before berth saw them can over-commit a node, and so can holds, so `free` can be negative.
struct NodeState {
  std::shared_ptr<const Node> node;  // Null for an id that is not in use.
  std::vector<Total> free;
  std::vector<CardState> cards;
  std::vector<CardSharing> sharing;  // Indexed by card, or empty if no card needs it.
  CardSet usable = 0;
  CardSet parted = 0;    // Cards split into time slots, MPS slots or MIG instances.
  CardSet changing = 0;  // Cards that still have pods from before they were reconfigured.
  CardSet idle = 0;      // Usable, unsplit cards with no pods.
  CardSet opened = 0;    // Usable, unsplit cards that are partly allocated.
  CardChooser* chooser = nullptr;
  std::uint64_t hardware = 0;  // Hash of the node's GPU topology and card memory.
  bool has_gpus = false;
  bool offers_parts_as_gpus = false;
  bool changed = false;  // Whether the node is in Fleet::changed_.
  DeviceState devices;

  [[nodiscard]] Total Free(ResourceId resource) const { return resource < free.size() ? free[resource] : 0; }
  [[nodiscard]] Total FreeBytes(int card) const { return cards[card].memory.value - cards[card].booked_bytes; }
  // Whether all pods on the card run under MPS as `user`; or, if `user` is 0, none uses MPS.
  [[nodiscard]] bool Admits(int card, std::uint32_t user) const {
    return (sharing.empty() ? 0 : sharing[card].users) == user * static_cast<std::uint32_t>(cards[card].holders);
  }
  // False if `suspect` is set and the card has a pod of another workload under which a card has failed. See
  // Demand::suspect.
  [[nodiscard]] bool AdmitsSuspect(int card, std::uint32_t suspect) const {
    return suspect == 0 || sharing.empty() ||
           sharing[card].suspect_sum == suspect * static_cast<std::uint32_t>(sharing[card].suspects);
  }
};

struct PodClass;

struct CardFootprint {
  static constexpr int kPlain = -1;
  static constexpr int kMisfit = -2;

  int card = 0;
  int part = kPlain;
  Bytes bytes;
  std::uint32_t user = 0;  // Only under MPS.
  std::uint32_t suspect = 0;
};

// What one pod takes of a node.
struct Footprint {
  NodeId node = kNoNode;
  std::vector<std::pair<ResourceId, std::int64_t>> amounts;
  std::vector<CardFootprint> cards;
  std::shared_ptr<PodClass> pod_class;  // For the affinity index; a fleet does not look at it.
  std::vector<HeldClaim> claims;
  std::uint64_t queue = 0;  // QueueKeyOf() the ClusterQueue that is charged for `claims`, or 0.
};

inline std::uint64_t QueueKeyOf(const std::string& queue) { return queue.empty() ? 0 : StableHash(queue); }

// A named claim that is booked, with the node and queue of each footprint that has it.
struct ClaimUse {
  HeldClaim claim;
  std::vector<std::pair<NodeId, std::uint64_t>> holders;
};

class Fleet {
 public:
  // Adds the node or replaces the one of its name. It starts with everything free, but for network devices that other
  // nodes' pods hold. This and Remove() require that the claims of the node's pods are not booked.
  void Set(std::shared_ptr<const Node> node);
  // As Set(), but also copies what is booked on node `there` of the fleet `other`.
  void CopyNode(std::shared_ptr<const Node> node, const Fleet& other, NodeId there);
  void Remove(const std::string& name);

  // Converts an allocation, skipping a node or card that no longer exists. Cards are matched by UUID, since a reboot
  // can change indexes. The result is valid until its node is set or removed.
  Footprint FootprintOf(const Allocation& allocation);
  // `sign` is 1 to allocate the footprint and -1 to release it.
  void Book(const Footprint& footprint, int sign);
  // The part of Book() that is for claims. It works for a footprint without a node, too.
  void BookClaims(const Footprint& footprint, int sign);
  // Whether any of the node's GPUs is allocated, as a known card or as a counted resource.
  [[nodiscard]] bool HasGpusInUse(const NodeState& state) const;
  [[nodiscard]] bool HasRoom(const Footprint& footprint) const;
  // For a claim that is booked already: whether nothing else holds its devices.
  [[nodiscard]] bool HasRoomForClaims(NodeId node, const std::vector<HeldClaim>& claims) const;
  // There are several only while a hold has other devices in mind for the claim.
  [[nodiscard]] std::span<const ClaimUse> UsesOf(const std::string& claim) const;

  [[nodiscard]] std::vector<const NodeState*> nodes() const;
  [[nodiscard]] NodeId id_count() const { return static_cast<NodeId>(nodes_.size()); }
  [[nodiscard]] const NodeState& at(NodeId node) const { return nodes_[node]; }
  [[nodiscard]] NodeId IdOfNode(const std::string& name) const;
  [[nodiscard]] const NodeState* Find(const std::string& name) const;
  ResourceId IdOf(const std::string& resource);

  // The nodes that a pending reason may mention: those being drained or removed, or with an unusable or partitioned
  // card; and those with taints, or avoided as if tainted.
  [[nodiscard]] const std::set<NodeId>& nodes_with_issues() const { return nodes_with_issues_; }
  [[nodiscard]] const std::set<NodeId>& tainted() const { return tainted_; }

  // Whether the nodes with GPUs lie in more than one domain of kFabricLevel.
  [[nodiscard]] bool has_several_fabrics() const { return nodes_by_fabric_.size() > 1; }

  // Rises whenever a node is set or removed.
  [[nodiscard]] std::int64_t version() const { return version_; }
  // Visits the nodes whose allocations changed since the last call.
  template <class Visit>
  void TakeChanges(Visit visit) {
    for (const NodeId node : changed_) {
      nodes_[node].changed = false;
      visit(node);
    }
    changed_.clear();
  }

 private:
  void CountInFabric(const NodeState& state, int sign);
  std::pair<CardChooser, std::uint64_t>& ChooserFor(const GpuTopology& gpu_topology);
  void BookCard(NodeId node, const CardFootprint& print, int sign);
  void NoteChange(NodeId node) {
    if (!std::exchange(nodes_[node].changed, true)) changed_.push_back(node);
  }
  // These are in device_state.cc.
  void SetUpDevices(NodeId id);
  void BookDevices(NodeId node, const HeldClaim& claim, int sign);
  void BookIfNetworked(NodeId node, const HeldDevice& held, int sign);
  void BookDevice(NodeId node, int device, const HeldDevice& held, int sign);

  std::vector<NodeState> nodes_;
  std::set<NodeId> unused_ids_;
  std::set<NodeId> nodes_with_issues_;
  std::set<NodeId> tainted_;
  std::set<NodeId> network_nodes_;  // Those with a device that is not local.
  std::map<std::string, std::vector<ClaimUse>> claims_;
  std::map<std::string, std::int64_t> nodes_by_fabric_;
  std::map<std::string, NodeId> ids_;
  std::map<std::string, ResourceId> resource_ids_{
      {kPods, kPodsId}, {kCpu, kCpuId}, {kMemory, kMemoryId}, {kGpu, kGpuId}};
  std::map<GpuTopology, std::pair<CardChooser, std::uint64_t>> choosers_;  // Each chooser has a unique number.
  std::vector<NodeId> changed_;
  std::int64_t version_ = 0;
};

}  // namespace berth::engine
