// Ends the pods of a Job that have run for its kRunTimeAnnotation. Kubernetes cannot raise a pod's deadline, so the pod
// gets one only when it is due. The kubelet then stops it, and its log stays.
#pragma once

#include "controller/pod_cache.h"
#include "kube/api.h"

namespace berth::controller {

class RunTimes {
 public:
  // All must outlive it.
  RunTimes(kube::Api& api, const PodCache& pod_cache, scheduler::Scheduler& scheduler)
      : api_(api), pod_cache_(pod_cache), scheduler_(scheduler) {}

  // Takes any owner, or null once it is gone.
  void Observe(const ObjectKey& key, const Value* object);
  void Step();

 private:
  struct Limit {
    std::string uid;
    Seconds run_time;
  };

  kube::Api& api_;
  const PodCache& pod_cache_;
  scheduler::Scheduler& scheduler_;
  std::map<ObjectKey, Limit> limits_;
  std::map<std::string, Duration> told_at_;  // By the pod's uid.
  Duration next_step_{};
};

}  // namespace berth::controller
