// Bounds how long a bound pod holds its place: one whose containers do not start goes back to its queue with its gang,
// and one under a UsageLimit's time gets that as its deadline.
#pragma once

#include "controller/evictor.h"

namespace berth::controller {

class PodTimeouts {
 public:
  // The references must outlive it. `start_timeout` is for a container that the kubelet has failed to make. One that it
  // is still making, as while an image is pulled or a volume is missing, gets six times as long.
  PodTimeouts(kube::Api& api, const PodCache& pod_cache, const Owners& owners, Evictor& evictor, Duration start_timeout)
      : api_(api), pod_cache_(pod_cache), owners_(owners), evictor_(evictor), start_timeout_(start_timeout) {}

  // Takes the pod, or null once it is gone.
  void Observe(const ObjectKey& key, const Value* pod);
  void Step();

 private:
  struct Unstarted {
    std::string error;  // Empty while the kubelet reports none.
    Duration since{};   // When it was first seen with or without an error.
  };
  struct Unlimited {
    Value patch;
    Duration next_try{};
  };

  void Requeue(const std::string& id, const Unstarted& pod, Duration timeout);

  kube::Api& api_;
  const PodCache& pod_cache_;
  const Owners& owners_;
  Evictor& evictor_;
  Duration start_timeout_;
  std::map<std::string, Unstarted> unstarted_;
  std::map<std::string, Unlimited> unlimited_;
  std::map<std::string, Time> kill_at_;  // Of pods whose grace period would get round their limit.
};

}  // namespace berth::controller
