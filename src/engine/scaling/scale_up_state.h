// The node groups, and the nodes that are ordered but have not joined ("arrivals"). Those form a separate fleet on
// which nominations are booked, so that the rest of the engine cannot take them for real nodes.
#pragma once

#include "engine/placement/placer.h"
#include "model/supply.h"

namespace berth::engine {

// A copy of the node with another name.
std::shared_ptr<const Node> Renamed(const Node& node, const std::string& name);

class ScaleUpState {
 public:
  explicit ScaleUpState(std::optional<Money> cap) : cap_(cap) {}

  // Requires that no nomination has a node assignment among the arrivals. `vacant` is given the nodes that the groups
  // could grow by.
  void Set(Supply supply, Fleet& vacant);
  // Returns the ids of the new nodes among the arrivals.
  std::vector<NodeId> Buy(const ComingNode& order, std::int64_t count);

  // How many more nodes the group's maximum size and the spending cap allow.
  [[nodiscard]] std::int64_t CountAffordable(const NodeGroupOffer& offer, Money spoken_for = {}) const;
  [[nodiscard]] std::int64_t CountOnSale(const NodeGroupOffer& offer, const ZoneOffering& zone) const {
    return std::min(CountAffordable(offer), zone.obstacle.empty() ? kSaturated : zone.spares);
  }
  // Why the group cannot add `count` nodes, as text to follow its name.
  [[nodiscard]] std::string DescribeLimit(const NodeGroupOffer& offer, std::int64_t count) const;
  // Whether a node is on its way, or could be bought.
  [[nodiscard]] bool IsOpen() const;

  [[nodiscard]] const std::vector<NodeGroupOffer>& offers() const { return supply_.offers; }
  // The ordered nodes, indexed by their NodeId in arrivals().
  [[nodiscard]] const std::vector<ComingNode>& coming() const { return supply_.coming; }
  Placer& arrivals() { return arrivals_; }

 private:
  void AddArrival(size_t place);

  std::optional<Money> cap_;
  Supply supply_;
  Placer arrivals_{Packing::kFirstFit};
  Strings template_nodes_;
};

}  // namespace berth::engine
