// Sorts a fleet's nodes so that no question has to look at each of them.
//
// A pool is a set of nodes that all node rules seen so far treat alike. Within a pool, a group is the nodes with the
// same hardware and the same free resources, so one of them can stand for all. A pool lists its groups newest first, so
// a caller that has seen the pool before need only look at the new ones (see ranking.h).
#pragma once

#include <map>
#include <memory>
#include <set>
#include <vector>

#include "engine/lookup.h"
#include "engine/placement/room.h"

namespace berth::engine {

using PoolId = int;
using GroupId = int;
inline constexpr GroupId kNoGroup = -1;

// Breaks ties between equally good nodes: the lower value wins. The low 32 bits are the NodeId.
using NodeOrder = std::uint64_t;
constexpr NodeId NodeOf(NodeOrder order) { return static_cast<NodeId>(order & 0xffffffff); }

struct Group {
  std::int64_t stamp = 0;  // Renewed when the group gets an earlier first node; 0 once it is empty.
  GroupId older = kNoGroup;
  GroupId newer = kNoGroup;
  NodeOrder first = 0;
  Room room;
  PoolId pool = 0;
  std::uint64_t key = 0;
  std::set<NodeOrder> members;
};

struct Pool {
  GroupId newest = kNoGroup;
  NodeId sample = kNoNode;
  size_t groups = 0;
  // Free resources, summed over the pool's nodes.
  Total cpu = 0;
  Total memory = 0;
  std::int64_t idle = 0;
  std::int64_t gpu_milli = 0;
};

// The nodes that some rules allow, as of the last NodeIndex::Resolve().
struct Reach {
  struct Part {
    int id;  // A PoolId or a NodeId.
    std::int64_t preference;
  };

  NodeRules rules;
  std::vector<Part> pools;
  std::vector<Part> nodes;  // Replaces `pools` if the rules pick one node of many, which is not worth a pool.
  std::int64_t fleet_version = -1;
  std::int64_t layout = -1;

  [[nodiscard]] bool empty() const { return pools.empty() && nodes.empty(); }
};

class NodeIndex {
 public:
  // With `shuffled`, ties go by a hash of the nodes' names, not by the order in which they were added.
  NodeIndex(Fleet& fleet, bool shuffled) : fleet_(fleet), shuffled_(shuffled) {}

  // Equal rules return the same Reach while a reference to it exists.
  std::shared_ptr<Reach> ReachOf(const NodeRules& rules);
  // Updates the nodes that `reach` allows. May split pools, which makes every other Reach stale until resolved again.
  void Resolve(Reach& reach) {
    if (reach.layout != layout_ || reach.fleet_version != fleet_.version()) ResolveAnew(reach);
  }
  // Brings the groups up to date. Call it after Resolve(), and before any of what follows.
  void Refresh();

  // The number of cards in the fleet, free or not.
  [[nodiscard]] std::int64_t gpus() const;
  // Increases whenever the pools and groups are rebuilt.
  [[nodiscard]] std::int64_t layout() const { return layout_; }
  [[nodiscard]] const std::vector<Pool>& pools() const { return pools_; }
  [[nodiscard]] const Group& group(GroupId id) const { return groups_[id]; }
  [[nodiscard]] const Group& GroupOf(NodeId node) const { return groups_[places_[node].group]; }
  [[nodiscard]] NodeOrder OrderOf(NodeId node) const { return places_[node].order; }
  [[nodiscard]] bool Contains(const Reach& reach, NodeId node) const { return PreferenceFor(reach, node).has_value(); }
  // The rules' preference score for the node. Nothing if they do not allow the node.
  [[nodiscard]] std::optional<std::int64_t> PreferenceFor(const Reach& reach, NodeId node) const;

 private:
  struct Place {
    PoolId pool = 0;
    GroupId group = kNoGroup;
    NodeOrder order = 0;
  };

  void FollowFleet();
  void ResolveAnew(Reach& reach);
  std::optional<std::vector<NodeId>> FindNamedNodes(const NodeRules& rules);
  void Split(const std::vector<Reach::Part>& allowed);
  void DropGroups();
  void Regroup(NodeId node);
  void Join(NodeId node, std::uint64_t key);
  void Leave(NodeId node);
  void Unlist(GroupId id);
  void Count(const Group& group, int sign);

  Fleet& fleet_;
  bool shuffled_;
  std::int64_t fleet_version_ = -1;
  std::int64_t layout_ = 0;
  std::int64_t stamps_ = 0;
  bool grouped_ = false;
  std::vector<Place> places_;  // By node.
  std::vector<Pool> pools_;
  std::multimap<std::string_view, NodeId> by_hostname_;  // Filled when it is first needed.
  std::vector<Group> groups_;
  std::vector<GroupId> unused_groups_;
  Lookup<std::uint64_t, GroupId> group_ids_;
  std::map<NodeRules, std::shared_ptr<Reach>> reaches_;
  size_t reaches_kept_ = 0;
};

// Once a table of shared pointers has doubled in size, erases the entries that nothing else refers to.
template <class Table>
void DropUnshared(Table& table, size_t& kept) {
  constexpr size_t kAlwaysKept = 1024;
  if (table.size() < 2 * kept + kAlwaysKept) return;
  std::erase_if(table, [](const auto& entry) { return entry.second.use_count() == 1; });
  kept = table.size();
}

}  // namespace berth::engine
