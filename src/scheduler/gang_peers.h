// Keeps the pods that join a running gang with those that they belong with: in the domain that the gang or their
// slice requires, and otherwise nearby.
#pragma once

#include <map>
#include <optional>

#include "model/fabric.h"

namespace berth::scheduler {

class GangPeers {
 public:
  // Takes every member, with no node for one that waits.
  void Add(const std::optional<TopologyRequest>& topology_request, std::int64_t rank, std::string node);
  // For a member that waits.
  [[nodiscard]] std::optional<TopologyRequest> Narrow(const std::optional<TopologyRequest>& topology_request,
                                                      std::int64_t rank);

 private:
  struct TopologyGroup {
    std::vector<std::pair<std::int64_t, std::string>> members;  // Ranks and nodes.
    std::string some_node;
    bool sorted = false;
  };

  std::map<std::optional<TopologyRequest>, TopologyGroup> groups_;
};

}  // namespace berth::scheduler
