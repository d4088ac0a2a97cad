// The domains that a node label divides a fleet into, by number, so that pods can be counted without reading labels.
#pragma once

#include <map>
#include <memory>

#include "engine/placement/fleet.h"

namespace berth::engine {

inline constexpr int kNoDomain = -1;

struct LabelDomains {
  std::vector<int> by_node;
  int count = 0;

  [[nodiscard]] int Of(NodeId node) const { return node < std::ssize(by_node) ? by_node[node] : kNoDomain; }
};

class LabelDomainsCache {
 public:
  // Both results describe the fleet as it is. The cache lets go of them once that changes.
  std::shared_ptr<const LabelDomains> Of(const Fleet& fleet, const std::string& key);
  // Leaves out the nodes that do not count for this spread constraint of a pod.
  std::shared_ptr<const LabelDomains> Of(const Fleet& fleet, const Spread& spread, const PodConstraints& pod,
                                         const NodeRules& rules);

 private:
  struct Query {
    std::string key;
    Strings required_keys;
    bool honours_affinity = false;
    bool honours_taints = false;
    NodeRules rules;
    auto operator<=>(const Query&) const = default;
  };

  std::shared_ptr<const LabelDomains> Find(const Fleet& fleet, const Query& query);

  std::map<Query, std::shared_ptr<const LabelDomains>> known_;
  std::int64_t fleet_version_ = -1;
};

}  // namespace berth::engine
