// Evicts pods whose GPU has failed, and stops a workload on which one GPU after another fails. The fault record (see
// api/gpu_faults.h) is an annotation on the Job or Deployment, or on a pod without an owner.
#pragma once

#include <map>
#include <optional>

#include "engine/plan.h"
#include "store/store.h"

namespace berth::standalone {

class GpuFaultLoop {
 public:
  // The store must outlive it.
  explicit GpuFaultLoop(store::Store& store) : store_(store) {}

  void Observe(const store::Change& change);
  // Carries out the evictions that have a `failed_gpu`.
  void Evict(const std::vector<engine::Eviction>& evictions, Time now);
  // Why a pending pod may not start, if its Deployment is held after repeated GPU faults.
  [[nodiscard]] std::optional<Wait> WhyHeld(const Value& pod) const;

 private:
  struct Hold {
    std::string template_hash;  // Pods of another template may start.
    std::string message;
  };

  // Records the fault. Returns why the pod fails, or "" if it is retried without counting as a failure.
  std::string Judge(const Value& pod, const std::string& gpu, Time now);

  store::Store& store_;
  std::map<ObjectKey, Hold> holds_;  // By Deployment.
};

}  // namespace berth::standalone
