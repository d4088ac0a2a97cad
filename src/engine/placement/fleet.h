// The nodes, and what is free on each. Footprints are the only thing that changes what is free.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "engine/placement/card_choice.h"
#include "model/node.h"
#include "model/workload.h"

namespace berth::engine {

// A resource's place in NodeState::free.
using ResourceId = size_t;
inline constexpr ResourceId kPodsId = 0;
inline constexpr ResourceId kCpuId = 1;
inline constexpr ResourceId kMemoryId = 2;
inline constexpr ResourceId kGpuId = 3;  // Only where berth knows no cards.

// It stays a node's own until that is removed.
using NodeId = int;
inline constexpr NodeId kNoNode = -1;

struct CardState {
  Total booked_bytes = 0;
  Bytes memory;  // As in its Card, which is too large to be read at every step.
  int holders = 0;
};

// What few cards need, and is therefore kept apart.
struct CardSharing {
  std::vector<int> holders;  // By part.
  int misfits = 0;          // Holders from before the card's set-up changed. It takes no new work until they have left.
  std::uint32_t users = 0;  // The sum of its holders' MPS users, which may wrap.
  int suspects = 0;         // The holders that have a Demand::suspect,
  std::uint32_t suspect_sum = 0;  // and the sum of those.
};

// Pods that were running before berth saw them can over-commit a node, and so can holds, so `free` can be negative.
struct NodeState {
  std::shared_ptr<const Node> node;  // Null for an id that is not in use.
  std::vector<Total> free;
  std::vector<CardState> cards;
  std::vector<CardSharing> sharing;  // Empty, or by card.
  CardSet usable = 0;
  CardSet parted = 0;    // Not plain.
  CardSet changing = 0;  // Held by a misfit.
  CardSet idle = 0;      // Plain, usable, and held by nobody.
  CardSet opened = 0;    // Plain, usable, and held in part.
  CardChooser* chooser = nullptr;
  std::uint64_t hardware = 0;  // A hash of its topology and of its cards' memory.
  bool has_gpus = false;
  bool offers_parts_as_gpus = false;
  bool changed = false;  // Whether it is in the fleet's list of changes.

  [[nodiscard]] Total Free(ResourceId resource) const { return resource < free.size() ? free[resource] : 0; }
  [[nodiscard]] Total FreeBytes(int card) const { return cards[card].memory.value - cards[card].booked_bytes; }
  // Whether all of the card's holders are under MPS as this user; or, for 0, none is.
  [[nodiscard]] bool Admits(int card, std::uint32_t user) const {
    return (sharing.empty() ? 0 : sharing[card].users) == user * static_cast<std::uint32_t>(cards[card].holders);
  }
  // Whether no holder of the card is of another workload under which a card has failed.
  [[nodiscard]] bool AdmitsSuspect(int card, std::uint32_t suspect) const {
    return suspect == 0 || sharing.empty() ||
           sharing[card].suspect_sum == suspect * static_cast<std::uint32_t>(sharing[card].suspects);
  }
};

struct PodClass;

struct CardPrint {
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
  std::vector<CardPrint> cards;
  std::shared_ptr<PodClass> pod_class;  // For the affinity index; a fleet does not look at it.
};

class Fleet {
 public:
  // Adds the node or replaces the one of its name. It starts with everything free.
  void Set(std::shared_ptr<const Node> node);
  // As Set(), for a node like one of another fleet, with all that is booked on that one.
  void CopyNode(std::shared_ptr<const Node> node, const Fleet& other, NodeId there);
  void Remove(const std::string& name);

  // Leaves out a node or a card that is not there. A card is known by its UUID, since a reboot can change indexes.
  // Valid until its node is set or removed.
  Footprint FootprintOf(const Allocation& allocation);
  // `sign` is 1 to take it and -1 to release it.
  void Book(const Footprint& footprint, int sign);
  // Whether any of the node's GPUs is held, be it a card or only counted.
  [[nodiscard]] bool HasGpusInUse(const NodeState& state) const;
  [[nodiscard]] bool HasRoom(const Footprint& footprint) const;

  [[nodiscard]] std::vector<const NodeState*> nodes() const;
  [[nodiscard]] NodeId id_count() const { return static_cast<NodeId>(nodes_.size()); }
  [[nodiscard]] const NodeState& at(NodeId node) const { return nodes_[node]; }
  [[nodiscard]] NodeId IdOfNode(const std::string& name) const;
  [[nodiscard]] const NodeState* Find(const std::string& name) const;
  ResourceId IdOf(const std::string& resource);

  // The few nodes that a wait may have to mention: those that are to go, or have a card that cannot be used or has
  // parts; and those with taints, or that are shunned like them.
  [[nodiscard]] const std::set<NodeId>& nodes_with_issues() const { return nodes_with_issues_; }
  [[nodiscard]] const std::set<NodeId>& tainted() const { return tainted_; }

  // Rises whenever a node is set or removed.
  [[nodiscard]] std::int64_t version() const { return version_; }
  // Visits the nodes that were booked on since the last call.
  template <class Visit>
  void TakeChanges(Visit visit) {
    for (const NodeId node : changed_) {
      nodes_[node].changed = false;
      visit(node);
    }
    changed_.clear();
  }

 private:
  std::vector<NodeState> nodes_;
  std::set<NodeId> unused_ids_;
  std::set<NodeId> nodes_with_issues_;
  std::set<NodeId> tainted_;
  std::map<std::string, NodeId> ids_;
  std::map<std::string, ResourceId> resource_ids_{
      {kPods, kPodsId}, {kCpu, kCpuId}, {kMemory, kMemoryId}, {kGpu, kGpuId}};
  std::map<GpuTopology, std::pair<CardChooser, std::uint64_t>> choosers_;  // Each with a number of its own.
  std::vector<NodeId> changed_;
  std::int64_t version_ = 0;
};

}  // namespace berth::engine
