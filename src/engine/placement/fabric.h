// The network topology: a fleet's nodes, sorted so that the nodes of each domain are contiguous.
//
// Levels count from 0, the widest. Level depth() is the node itself, and kWholeFleet is above them all. A domain lies
// within one of each wider level, so two racks of one name in different blocks are two. Where a node lacks a level's
// label, it shares that level only with the nodes that it shares a narrower one with.
#pragma once

#include <span>

#include "engine/placement/fleet.h"
#include "model/fabric.h"

namespace berth::engine {

inline constexpr int kWholeFleet = -1;

struct FabricLevels {
  // Candidate lists of level labels. The first list with a label that some node has is used, or else CloudLevels().
  std::vector<Strings> known;
  Strings named;  // Levels that the pods name. Each is inserted where node labels show that it belongs.

  auto operator<=>(const FabricLevels&) const = default;
};

// Valid until a node is set or removed.
class Fabric {
 public:
  Fabric(const Fleet& fleet, const FabricLevels& wanted);

  [[nodiscard]] int depth() const { return static_cast<int>(labels_.size()); }
  // The level of a label in FabricLevels::named. If no node has the label, depth(): the level of single nodes.
  [[nodiscard]] int LevelOf(const std::string& label) const;

  [[nodiscard]] std::span<const NodeId> nodes() const { return order_; }
  [[nodiscard]] int PlaceOf(NodeId node) const { return places_[node]; }
  // The nodes in the same domain as `node` at this level.
  [[nodiscard]] std::span<const NodeId> Around(NodeId node, int level) const;
  [[nodiscard]] bool Share(NodeId a, NodeId b, int level) const {
    return Around(a, level).data() == Around(b, level).data();
  }
  // The number of levels at which the two nodes share a domain; 0 if `other` is kNoNode.
  [[nodiscard]] int Closeness(NodeId node, NodeId other) const;

 private:
  Strings labels_;
  std::vector<NodeId> order_;
  std::vector<int> places_;                              // Each node's index in `order_`.
  std::vector<std::vector<std::pair<int, int>>> spans_;  // Domain start and size, by level and index in `order_`.
};

}  // namespace berth::engine
