// Places pods that join a running gang close to its running members: in the topology domain that the gang or their
// slice requires, and otherwise nearby.
#pragma once

#include <map>
#include <optional>

#include "model/fabric.h"

namespace berth::scheduler {

class GangPeers {
 public:
  // Call for every member of the gang, with an empty `node` for a pending one.
  void Add(const std::optional<TopologyRequest>& topology_request, std::int64_t rank, std::string node);
  // A pending member's topology request, anchored to a running member's node if there is one.
  [[nodiscard]] std::optional<TopologyRequest> Narrow(const std::optional<TopologyRequest>& topology_request,
                                                      std::int64_t rank);

 private:
  struct TopologyGroup {
    std::vector<std::pair<std::int64_t, std::string>> members;  // Each member's rank and node.
    std::string some_node;
    bool sorted = false;
  };

  std::map<std::optional<TopologyRequest>, TopologyGroup> groups_;
};

}  // namespace berth::scheduler
