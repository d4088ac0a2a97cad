// Deals with the pods that end through no decision of berth's and no fault of their own: by a drain, a shutdown, or
// the death of their node or card. The rest of such a pod's gang is stopped, so that all start again together. Pods on
// a dead node, which no kubelet will ever report as gone, are deleted by force.
#pragma once

#include "controller/evictor.h"

namespace berth::controller {

class Interruptions {
 public:
  // All must outlive it.
  Interruptions(Evictor::Parts parts, const Owners& owners, Evictor& evictor, Duration dead_node_timeout)
      : parts_(parts), owners_(owners), evictor_(evictor), dead_node_timeout_(dead_node_timeout) {}

  // Takes the pod as the API server has it, or null once it is gone.
  void Observe(const ObjectKey& key, const Value* pod);
  void Step();

 private:
  struct DisruptedPod {
    std::string id;
    std::string uid;
    std::string owner;
    std::string node;
    std::vector<HeldCard> cards;
    Time since;  // When the pod was bound.
    int attempt = 0;
    std::optional<manifest::Disruption> cause;  // nullopt if the pod failed for no known outside cause.
    bool may_recur = false;                     // The job may have caused this, so its retry backs off.
    bool may_count = false;                     // The Job controller has not counted the pod yet.
    Duration diagnosis_due{};
    Duration not_before{};
  };

  // Why the pod was interrupted; nothing for a failure of its own. A fault of its card is recorded against its owner.
  std::optional<manifest::Disruption> ClassifyFailure(const DisruptedPod& disrupted);
  void Uncount(const DisruptedPod& disrupted) const;
  void Interrupt(const DisruptedPod& disrupted, const manifest::Disruption& cause);
  void ClearDeadNodes();
  void DeleteByForce(const std::string& id, const PodRecord& record);

  Evictor::Parts parts_;
  const Owners& owners_;
  Evictor& evictor_;
  Duration dead_node_timeout_;
  std::list<DisruptedPod> disrupted_pods_;
  std::map<std::string, std::string> seen_;     // Pod id to uid, for handled pods that still exist.
  std::map<std::string, Duration> lost_since_;  // When each node was first seen lost.
  std::map<std::string, Duration> forced_at_;   // When each pod was force-deleted, by uid.
  Duration next_dead_node_check_{};
};

}  // namespace berth::controller
