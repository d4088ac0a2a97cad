// The nodes that can be bought, and those that are on their way.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "model/money.h"
#include "model/node.h"

namespace berth::inline model {

// On each node that berth has bought.
inline constexpr const char* kGroupLabel = "berth.dev/node-group";
inline constexpr const char* kMachineLabel = "berth.dev/machine";
// A node on which this label is "true" takes only pods that tolerate a taint of this key.
inline constexpr const char* kPreemptibleLabel = "berth.dev/preemptible";

// One domain of a node group: an availability domain, or an InfiniBand fabric.
struct ZoneOffering {
  std::string domain;                // Empty if the group names none.
  std::shared_ptr<const Node> node;  // What a node from there is expected to be.
  std::string obstacle;              // Why none can be bought for now. It follows the group's name.
  std::int64_t spares = 0;           // An order of no more than so many may be tried all the same.

  bool operator==(const ZoneOffering&) const = default;
};

// A node group.
struct NodeGroupOffer {
  std::string group;
  std::uint64_t revision = 0;  // Another for each group, and after each edit.
  std::optional<Money> price;  // Of a node, for an hour.
  bool preemptible = false;
  std::int64_t most = 0;
  std::int64_t room = 0;     // How many it may buy now.
  std::int64_t growth = 0;   // How many more could take pods, in time.
  std::int64_t lacking = 0;  // Of its least.
  std::optional<Duration> boot_time;
  std::vector<ZoneOffering> zones;  // The preferred first.
  size_t home = 0;                  // The zone that most of its nodes are from.
  Strings unused;                   // Sound nodes that no job has run on.

  bool operator==(const NodeGroupOffer&) const = default;
};

struct ComingNode {
  size_t offer = 0;
  std::string domain;
  std::shared_ptr<const Node> node;  // Its zone's, unless the group has been edited since.
  std::string workload;              // For which it was bought.
  Time ordered;
  std::string trouble;

  bool operator==(const ComingNode&) const = default;
};

struct Supply {
  std::vector<NodeGroupOffer> offers;
  std::vector<ComingNode> coming;
  Money spend;  // An hour, on all machines that exist or are ordered.

  bool operator==(const Supply&) const = default;
};

// Nodes that are of use only together.
struct Purchase {
  std::string group;
  std::string domain;
  std::int64_t count = 0;
  std::string workload;  // Both are empty for nodes that make up a group's least.
  std::string title;
};

}  // namespace berth::inline model
