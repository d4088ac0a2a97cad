// Filters the nodes for a pod by the pods already placed, as Kubernetes does: pod affinity and anti-affinity, topology
// spread, host ports and volumes.
#pragma once

#include <map>
#include <set>
#include <string_view>

#include "engine/placement/pod_affinity_index.h"
#include "model/workload.h"

namespace berth::engine {

// Valid until the fleet or the affinity index changes.
class PodAffinityFilter {
 public:
  PodAffinityFilter(const Fleet& fleet, PodAffinityIndex& affinity_index, PodClass& pod_class, const NodeRules& rules);

  // Whether the filter may rule out a node. False only if every node passes.
  [[nodiscard]] bool restricts() const;
  // Why the node is filtered out, as text to follow "ruled out by". Empty if the node passes.
  [[nodiscard]] std::string_view Obstacle(NodeId node) const;

 private:
  using Domain = std::pair<std::string_view, std::string_view>;  // A node label, with its value.

  struct Tally {
    std::map<std::string_view, std::int64_t> pods;  // Matching pods per topology domain.
    std::int64_t most = 0;                          // Most matching pods a domain may have and still take this pod.
  };

  [[nodiscard]] const std::string* LabelOf(NodeId node, const std::string& key) const;
  void CountSpreads(const PodClass::Relations& relations, const NodeRules& rules);
  [[nodiscard]] bool MeetsAffinity(NodeId node) const;
  [[nodiscard]] bool MeetsSpreads(NodeId node) const;
  [[nodiscard]] bool HasPorts(NodeId node) const;
  [[nodiscard]] bool CanAttach(NodeId node) const;

  const Fleet& fleet_;
  const PodAffinityIndex& affinity_index_;
  const PodConstraints& own_;
  std::set<Domain> sought_;
  bool goes_first_ = false;  // The pod's affinity selects pods like itself, and none exists yet.
  std::set<Domain> avoided_;
  std::set<std::string_view> avoided_keys_;
  std::vector<Tally> tallies_;
  bool volume_taken_ = false;
};

}  // namespace berth::engine
