// Which pods are on which node, for pod affinity, topology spread, host ports and volumes. Pods with equal
// PodConstraints form a pod class, and are only counted. If no pod has constraints, the index is empty.
//
// Nominations and reservations are not indexed: affinity must not be met by a pod that has not started.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "engine/placement/fleet.h"
#include "engine/placement/label_domains.h"
#include "model/pod_constraints.h"

namespace berth::engine {

struct PodClass {
  struct Counts {
    int staying = 0;
    int leaving = 0;

    void operator+=(const Counts& other) {
      staying += other.staying;
      leaving += other.leaving;
    }
  };

  struct Tally {
    std::shared_ptr<const LabelDomains> domains;
    std::vector<Counts> counts;

    void Add(NodeId node, const Counts& pods) {
      if (domains->Of(node) != kNoDomain) counts[domains->Of(node)] += pods;
    }
  };
  // The pod classes that affect where this class's pods may go.
  struct Relations {
    std::vector<const PodClass*> sought;                                  // Match all of this class's affinity terms.
    std::vector<std::pair<const PodClass*, const std::string*>> avoided;  // Anti-affinity either way, with its key.
    std::vector<std::pair<const PodClass*, size_t>> spread;               // With the index of the spread constraint.
    std::vector<const PodClass*> conflicting;                             // Use the same ReadWriteOncePod volume.
    bool seeks_itself = false;
    size_t compared = 0;
  };

  [[nodiscard]] std::shared_ptr<const Tally> CountByDomain(const std::shared_ptr<const LabelDomains>& domains) const;

  SharedPodConstraints constraints;
  std::map<NodeId, Counts> nodes;  // Pod counts, only for nodes that have pods of this class.
  // The same counts by domain, for the LabelDomains that have been asked about. See CountByDomain().
  mutable std::vector<std::shared_ptr<Tally>> tallies;
  Relations relations;  // See PodAffinityIndex::RelationsOf().
};

class PodAffinityIndex {
 public:
  // Null for a pod without constraints. Equal constraints give the same pod class while a reference to it exists.
  std::shared_ptr<PodClass> PodClassOf(const SharedPodConstraints& constraints);
  void SetNamespaces(const std::map<std::string, Labels>& labels);

  void Book(const Footprint& footprint, int staying, int leaving) {
    if (footprint.pod_class && footprint.node != kNoNode) Count(*footprint.pod_class, footprint.node, staying, leaving);
  }

  [[nodiscard]] const std::vector<const PodClass*>& On(NodeId node) const;
  // Cached: compares only with the pod classes added since the last call.
  const PodClass::Relations& RelationsOf(PodClass& pod_class);

  // Whether these pods count for anti-affinity, host port and volume conflicts.
  [[nodiscard]] bool InTheWay(const PodClass::Counts& counts) const {
    return counts.staying > 0 || (counts.leaving > 0 && !ignores_terminating);
  }

  LabelDomainsCache domains;
  bool ignores_terminating = false;  // Set while a decision plans for the time after terminating pods are gone.
  bool assumes_sought_pods = false;  // For an empty fleet: assumes that the pods which an affinity needs will come.

 private:
  // Each label has one of 64 bits. Two classes are unrelated unless one `wants` a bit that the other `has`.
  struct Listed {
    const PodClass* pod_class = nullptr;
    std::uint64_t has = 0;
    std::uint64_t wants = 0;
  };

  static Listed Describe(const PodClass& pod_class);
  void List(const PodClass& pod_class);
  void Count(PodClass& pod_class, NodeId node, int staying, int leaving);
  void Compare(PodClass& pod_class, const PodClass& other) const;
  [[nodiscard]] bool Selects(const PodTerm& term, const PodConstraints& of, const PodConstraints& other) const;
  void ForgetRelations();

  std::map<SharedPodConstraints, std::shared_ptr<PodClass>> pod_classes_;
  size_t pod_classes_kept_ = 0;
  std::vector<Listed> all_;
  std::vector<Listed> repelling_;  // The classes that have an anti-affinity.
  std::vector<std::vector<const PodClass*>> by_node_;
  std::map<std::string, Labels> namespaces_;
};

}  // namespace berth::engine
