// Gathers pods into the workloads that the engine decides on: a gang is one, and every other pod is its own.
//
// A gang may have more pods than it needs: the spares of an elastic job or a PodGroup. They are left out until the gang
// has started, and each is then a workload of its own.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>

#include "engine/engine.h"
#include "manifest/catalog.h"
#include "manifest/core/storage.h"
#include "scheduler/gang_peers.h"
#include "scheduler/pod_claims.h"
#include "scheduler/pod_constraints_cache.h"
#include "scheduler/scheduling_info.h"

namespace berth::scheduler {

// Why a pod cannot run in this kind of cluster; "" if it can.
using RunnableCheck = std::function<std::string(const manifest::PodSpec&)>;

class WorkloadBuilder {
 public:
  // The first three must outlive it. With `sets_stop_whole`, the pods of a Job are evicted together even if they are no
  // gang.
  WorkloadBuilder(const manifest::Catalog& catalog, const manifest::Storage& storage, const PodClaims& claims,
                  RunnableCheck why_not_runnable, bool sets_stop_whole)
      : catalog_(catalog),
        storage_(storage),
        claims_(claims),
        why_not_runnable_(std::move(why_not_runnable)),
        sets_stop_whole_(sets_stop_whole) {}

  // What is wrong with the pod as it is written, or "".
  [[nodiscard]] std::string WhyInvalid(const workloads::PodInfo& pod) const {
    return pod.error.empty() && why_not_runnable_ ? why_not_runnable_(pod.spec) : pod.error;
  }
  [[nodiscard]] manifest::VolumeNeeds VolumeNeedsOf(const manifest::PodSpec& spec, const std::string& ns,
                                                    const engine::Engine& engine) const;
  [[nodiscard]] SharedPodConstraints ConstraintsOfFuturePod(const workloads::PodInfo& pod,
                                                            std::vector<Attachment> volumes) const;
  // From the next Flush(), the engine knows the labels that these terms select on. A key that no pod has is not
  // remembered, so that previews cannot fill the memory.
  void KeepLabelsSelectedBy(const PodConstraints& terms);
  // A pod without a creationTimestamp is taken to have begun waiting `now`. `held` keeps it from starting.
  void SetWaiting(workloads::PodInfo pod, Time now, std::optional<Wait> held = std::nullopt);
  // A pod that runs or has succeeded still counts towards its gang being complete. One that is leaving does not, and
  // the rest of its gang waits until it has gone.
  void SetPlaced(workloads::PodInfo pod);
  void SetSucceeded(const workloads::PodInfo& pod);
  void MarkPlaced(const std::string& pod);
  void Remove(const std::string& pod);
  // Call when a profile or a priority class has changed.
  void TouchAll();
  void TouchPod(const std::string& pod);
  void TouchPodGroup(const ObjectKey& key);
  // Call when a PersistentVolumeClaim, a volume or a node has changed.
  void TouchClaimants();

  // Tells the engine of the workloads that changed since the last call.
  void Flush(engine::Engine& engine);

  // Whether a gang has started whose spares Flush() has yet to submit.
  [[nodiscard]] bool has_spares_due() const { return !spares_due_.empty(); }

  // Null unless the pod is known.
  [[nodiscard]] const std::string* WorkloadOf(const std::string& pod) const;

 private:
  struct Placed {
    std::shared_ptr<const manifest::PodSpec> spec;
    std::string labels;  // See PackLabels().
    bool leaving = false;
    bool told = false;  // Whether the engine has been given its pod constraints.
    std::int64_t rank = 0;
    std::uint64_t role = 0;                 // A hash of its name.
    std::optional<std::int64_t> role_size;  // See ReplicaRole::required.
    workloads::Membership::Placeholder placeholder{};
    bool stops_alone_as_spare = false;
    bool may_move = false;
    bool is_pinned = false;  // By its nodeName.
  };

  struct Member {
    Placed pod;
    std::optional<Wait> held;
    SchedulingInfo info;
  };

  struct Group {
    std::string ns;
    std::string title;
    std::string eviction_group;
    std::map<std::string, Member> waiting;
    std::map<std::string, Placed> placed;
    std::set<std::string> succeeded;
    bool holds_room = false;  // Placeholders keep its room, so its pods start as they come.
  };

  struct Selection {
    std::int64_t size = 0;
    std::set<std::string> spares;  // Waiting pods that the gang does not need.
  };

  Group& Join(const workloads::PodInfo& pod);
  // May move the spec out of `pod`.
  Placed Describe(workloads::PodInfo& pod);
  [[nodiscard]] Workload Assemble(const std::string& id, const Group& group, const Selection& selection,
                                  const engine::Engine& engine) const;
  // What a pod with ResourceClaims asks for. Blocks the workload if they keep it from starting.
  Demand WithClaims(const std::string& pod, const Placed& member, Demand demand, GangPeers& peers,
                    const engine::Engine& engine, Workload& workload) const;
  [[nodiscard]] Selection Select(const Group& group) const;
  void Submit(const std::string& id, Group& group, engine::Engine& engine);
  static GangPeers PeersIn(const Group& group, const engine::Engine& engine);
  static void CheckComplete(const Group& group, const Selection& selection, Workload& workload);
  [[nodiscard]] std::optional<Demand> DemandElsewhere(const Group& group, const Placed& pod,
                                                      const engine::Engine& engine) const;
  void TellOfPlaced(const std::string& id, Group& group, engine::Engine& engine) const;

  const manifest::Catalog& catalog_;
  const manifest::Storage& storage_;
  const PodClaims& claims_;
  RunnableCheck why_not_runnable_;
  bool sets_stop_whole_;
  PodConstraintsCache constraints_cache_;
  bool constraints_changed_ = false;
  std::set<std::string> spares_due_;  // Groups that have just started, and still have waiting pods.
  std::set<std::string> claimants_;   // Groups with a pending pod that has a PVC or a ResourceClaim.
  std::map<std::string, Group> groups_;
  std::map<std::string, std::string> group_of_;
  std::set<std::string> touched_;
  std::map<std::uint64_t, std::weak_ptr<const manifest::PodSpec>>
      specs_;  // By hash of the owner's name: an owner's pods are mostly alike, and share one spec.
};

}  // namespace berth::scheduler
