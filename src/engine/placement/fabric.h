// A fleet's nodes in the order of the network, so that each domain is a run of them.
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
  // The first of these that some node has a label of is taken. Failing that, CloudLevels() are.
  std::vector<Strings> known;
  Strings named;  // These are fitted in among them, where the labels of the nodes show that they belong.

  auto operator<=>(const FabricLevels&) const = default;
};

// Valid until a node is set or removed.
class Fabric {
 public:
  Fabric(const Fleet& fleet, const FabricLevels& wanted);

  [[nodiscard]] int depth() const { return static_cast<int>(labels_.size()); }
  // Of a label that was named. The level of one that no node has is that of the node.
  [[nodiscard]] int LevelOf(const std::string& label) const;

  [[nodiscard]] std::span<const NodeId> nodes() const { return order_; }
  [[nodiscard]] int PlaceOf(NodeId node) const { return places_[node]; }
  // The nodes of its domain.
  [[nodiscard]] std::span<const NodeId> Around(NodeId node, int level) const;
  [[nodiscard]] bool Share(NodeId a, NodeId b, int level) const {
    return Around(a, level).data() == Around(b, level).data();
  }
  // How many levels they share; none, if `other` is kNoNode.
  [[nodiscard]] int Closeness(NodeId node, NodeId other) const;

 private:
  Strings labels_;
  std::vector<NodeId> order_;
  std::vector<int> places_;                              // In that order, by node.
  std::vector<std::vector<std::pair<int, int>>> spans_;  // By level and place: where its domain begins, and its size.
};

}  // namespace berth::engine
