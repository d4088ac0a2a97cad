// Which pods are on which node, as far as that matters to other pods. Pods of one set of constraints form a pod class,
// and are only counted. Where no pod has a set of constraints, it is empty and costs nothing.
//
// Holds are not in it: a pod must never be drawn to one that is not there yet.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "engine/placement/fleet.h"
#include "model/pod_constraints.h"

namespace berth::engine {

struct PodClass {
  struct Counts {
    int staying = 0;
    int leaving = 0;
  };

  // The pod classes that bear on where this one's pods may go.
  struct Relations {
    std::vector<const PodClass*> sought;                                  // They match all of its affinity terms.
    std::vector<std::pair<const PodClass*, const std::string*>> avoided;  // By either side, with the topology key.
    std::vector<std::pair<const PodClass*, size_t>> spread;               // With the constraint that counts them.
    std::vector<const PodClass*> conflicting;                             // For an exclusive volume.
    bool seeks_itself = false;
    size_t compared = 0;
  };

  SharedPodConstraints constraints;
  std::map<NodeId, Counts> nodes;  // Only those that have some.
  Relations relations;             // See PodAffinityIndex::RelationsOf().
};

class PodAffinityIndex {
 public:
  // Null for no set of constraints. The same set of constraints gives the same pod class, for as long as someone holds
  // it.
  std::shared_ptr<PodClass> PodClassOf(const SharedPodConstraints& constraints);
  void SetNamespaces(const std::map<std::string, Labels>& labels);

  void Book(const Footprint& footprint, int staying, int leaving) {
    if (footprint.pod_class && footprint.node != kNoNode) Count(*footprint.pod_class, footprint.node, staying, leaving);
  }

  [[nodiscard]] const std::vector<const PodClass*>& On(NodeId node) const;
  // Asking costs the pod classes that are new since it was last asked.
  const PodClass::Relations& RelationsOf(PodClass& pod_class);

  // Whether these pods keep others away.
  [[nodiscard]] bool InTheWay(const PodClass::Counts& counts) const {
    return counts.staying > 0 || (counts.leaving > 0 && !ignores_terminating);
  }

  bool ignores_terminating = false;  // While a decision looks at the time after they have left.
  bool assumes_sought_pods = false;  // For a fleet on which nothing runs: the pods that one seeks may yet come.

 private:
  void Count(PodClass& pod_class, NodeId node, int staying, int leaving);
  void Compare(PodClass& pod_class, const PodClass& other) const;
  [[nodiscard]] bool Selects(const PodTerm& term, const PodConstraints& of, const PodConstraints& other) const;
  void ForgetRelations();

  std::map<SharedPodConstraints, std::shared_ptr<PodClass>> pod_classes_;
  size_t pod_classes_kept_ = 0;
  std::vector<PodClass*> all_;
  std::vector<PodClass*> repelling_;  // Those with an anti-affinity.
  std::vector<std::vector<const PodClass*>> by_node_;
  std::map<std::string, Labels> namespaces_;
};

}  // namespace berth::engine
