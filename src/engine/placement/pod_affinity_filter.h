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
  // The pods of some classes in each domain. A large class keeps its own counts, and the small ones are added up here.
  class DomainCounts {
   public:
    explicit DomainCounts(std::shared_ptr<const LabelDomains> domains) : domains_(std::move(domains)) {}

    void Add(const PodClass& pod_class);
    [[nodiscard]] const LabelDomains& domains() const { return *domains_; }
    [[nodiscard]] PodClass::Counts In(int domain) const;
    [[nodiscard]] PodClass::Counts Beside(NodeId node) const { return In(domains_->Of(node)); }
    [[nodiscard]] bool empty() const { return !has_any_; }

   private:
    std::shared_ptr<const LabelDomains> domains_;
    std::vector<std::shared_ptr<const PodClass::Tally>> large_;
    std::map<int, PodClass::Counts> small_;
    bool has_any_ = false;
  };

  struct SpreadTally {
    DomainCounts pods;
    std::int64_t most = 0;  // Most matching pods a domain may have and still take this pod.
  };

  void CountSpreads(PodAffinityIndex& affinity_index, const PodClass::Relations& relations, const NodeRules& rules);
  [[nodiscard]] bool MeetsAffinity(NodeId node) const;
  [[nodiscard]] bool MeetsSpreads(NodeId node) const;
  [[nodiscard]] bool HasPorts(NodeId node) const;
  [[nodiscard]] bool CanAttach(NodeId node) const;

  const Fleet& fleet_;
  const PodAffinityIndex& affinity_index_;
  const PodConstraints& own_;
  std::vector<DomainCounts> sought_;  // For each affinity term.
  bool goes_first_ = false;           // The pod's affinity selects pods like itself, and none exists yet.
  std::map<std::string_view, DomainCounts> avoided_;  // By topology key.
  std::vector<SpreadTally> tallies_;
  bool volume_taken_ = false;
};

}  // namespace berth::engine
