// The settings that pods refer to by name: queues, flavors, namespaces, profiles and priority classes.
#pragma once

#include <functional>
#include <map>
#include <string>

#include "api/object.h"
#include "manifest/core/hardware_profile.h"
#include "manifest/core/owners.h"
#include "manifest/core/pod.h"
#include "manifest/kueue/queues.h"

namespace berth::manifest {

// A pod with its profile applied and its priority looked up.
struct ResolvedPod {
  Demand demand;
  std::string queue;
  std::string user;
  std::int64_t priority = 0;
  std::int64_t pod_priority = 0;  // The pod's own priority, ignoring its WorkloadPriorityClass.
  std::int64_t preemptor_priority_cap = kSaturated;
  bool may_preempt = true;
  std::string invalid;  // Why the pod cannot start as written; empty if it can.
};

// Why no node could give GPUs in the way that the demand asks for them, or "".
std::string WhyGpusCannotBeGiven(const Demand& demand);

class Catalog {
 public:
  // Takes PodSpec::submitter. Owners are enforced only where this is given.
  using FindSubmitter = std::function<Submitter(const std::string&)>;

  Catalog() = default;
  // With `ignores_queues`, Kueue does admission and preemption, so berth gives no pod a queue and preempts none.
  explicit Catalog(bool ignores_queues, FindSubmitter find_submitter = nullptr)
      : ignores_queues_(ignores_queues), find_submitter_(std::move(find_submitter)) {}

  // Stores an object whose role is Kind::Role::kSetting, or removes it if null. An invalid object is kept with its
  // error, so that the workloads that depend on it can say why they are pending.
  void Set(const ObjectKey& key, const Value* object);

  [[nodiscard]] const Policy& policy() const { return policy_; }
  [[nodiscard]] bool ignores_queues() const { return ignores_queues_; }

  // If `named_namespace` is empty, looks in the pod's namespace, then takes the only profile of that name anywhere.
  // A disabled profile is refused to new workloads, and not to further pods of one that exists.
  [[nodiscard]] Result<const HardwareProfile*> FindProfile(const std::string& name, const std::string& named_namespace,
                                                           const std::string& pod_namespace, bool is_new = true) const;
  // How many pods a group needs to start.
  [[nodiscard]] Result<std::int64_t> SizeOf(const PodGroupName& group, const std::string& ns) const;
  // `kind` is PriorityClass or WorkloadPriorityClass.
  [[nodiscard]] Result<PriorityClass> FindPriority(const std::string& kind, const std::string& name) const;

  [[nodiscard]] ResolvedPod Resolve(PodSpec pod, const std::string& ns) const;
  // Why the pod's submitter may not use its namespace, queue or classes, or "".
  [[nodiscard]] std::string WhyForbidden(PodSpec pod, const std::string& ns) const;
  // The LocalQueues of the namespace that are the submitter's: all, unless this is a user of a shared server.
  [[nodiscard]] Strings QueuesOf(const std::string& submitter, const std::string& ns) const;

 private:
  [[nodiscard]] const Owners& OwnersOf(const ObjectKey& key) const;
  [[nodiscard]] Naming FindInQueue(const std::string& ns, const std::string& queue, const Submitter& submitter) const;
  [[nodiscard]] std::string OwnQueueOf(const Submitter& submitter, const std::string& ns) const;
  [[nodiscard]] std::string CheckOwners(const PodSpec& pod, const std::string& ns, const Submitter& submitter) const;
  [[nodiscard]] PriorityClass DefaultClass() const;
  [[nodiscard]] Result<PriorityClass> PodClassOf(const PodSpec& pod) const;

  bool ignores_queues_ = false;
  FindSubmitter find_submitter_;
  Policy policy_;
  std::map<ObjectKey, Owners> owners_;  // Of the objects that have some.
  std::map<ObjectKey, HardwareProfile> profiles_;
  std::map<ObjectKey, PriorityClass> classes_;
  std::map<ObjectKey, PodGroup> pod_groups_;
};

}  // namespace berth::manifest
