// Evicts the pods under which a card has failed, and stops a workload under which one card after another does. The
// record (see api/gpu_faults.h) is an annotation of the Job or Deployment, or of a pod without an owner.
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
  // For a pod that waits.
  [[nodiscard]] std::optional<Wait> WhyHeld(const Value& pod) const;

 private:
  struct Hold {
    std::string template_hash;  // Pods of another template may start.
    std::string message;
  };

  // Gives why the pod fails, or "" for a free retry.
  std::string Judge(const Value& pod, const std::string& gpu, Time now);

  store::Store& store_;
  std::map<ObjectKey, Hold> holds_;  // By Deployment.
};

}  // namespace berth::standalone
