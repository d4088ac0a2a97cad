// The settings that pods refer to by name: queues, flavors, namespaces, profiles and priority classes.
#pragma once

#include <map>
#include <string>

#include "api/object.h"
#include "manifest/core/hardware_profile.h"
#include "manifest/core/pod.h"
#include "manifest/kueue/queues.h"

namespace berth::manifest {

// A pod with its profile applied and its priority looked up.
struct ResolvedPod {
  Demand demand;
  std::string queue;
  std::int64_t priority = 0;
  std::int64_t pod_priority = 0;  // Without its WorkloadPriorityClass.
  bool may_preempt = true;
  std::string invalid;  // Why it cannot start as written; empty if it can.
};

// Why no node could give GPUs in the way that the demand asks for them, or "".
std::string WhyGpusCannotBeGiven(const Demand& demand);

class Catalog {
 public:
  Catalog() = default;
  // With `ignores_queues`, Kueue admits and evicts: no pod has a queue here, and none evicts another.
  explicit Catalog(bool ignores_queues) : ignores_queues_(ignores_queues) {}

  // Takes an object whose role is Kind::Role::kSetting, or null once it is gone. A broken object is kept with its
  // fault, so that what depends on it can say why it waits.
  void Set(const ObjectKey& key, const Value* object);

  [[nodiscard]] const Policy& policy() const { return policy_; }
  [[nodiscard]] bool ignores_queues() const { return ignores_queues_; }

  // Without `named_namespace`: the profile of that name in the pod's namespace, or else the only one anywhere.
  [[nodiscard]] Result<const HardwareProfile*> FindProfile(const std::string& name, const std::string& named_namespace,
                                                           const std::string& pod_namespace) const;
  // `kind` is PriorityClass or WorkloadPriorityClass.
  [[nodiscard]] Result<PriorityClass> FindPriority(const std::string& kind, const std::string& name) const;

  [[nodiscard]] ResolvedPod Resolve(PodSpec pod, const std::string& ns) const;

 private:
  [[nodiscard]] Result<PriorityClass> PodClassOf(const PodSpec& pod) const;

  bool ignores_queues_ = false;
  Policy policy_;
  std::map<ObjectKey, HardwareProfile> profiles_;
  std::map<ObjectKey, PriorityClass> classes_;
};

}  // namespace berth::manifest
