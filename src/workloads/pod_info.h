// A pod, parsed once for all who decide on it.
#pragma once

#include "manifest/core/pod.h"
#include "workloads/membership.h"

namespace berth::workloads {

struct PodInfo {
  // `pod` must outlive it.
  explicit PodInfo(const Value& pod) : PodInfo(pod, MembershipOf(pod)) {}
  PodInfo(const Value& pod, Membership of_pod);

  const Value& object;  // For its status and its other labels.
  ObjectKey key;
  Membership membership;
  manifest::PodSpec
      spec;           // With what follows from the membership: the size of its gang, its role, and its being suspect.
  std::string error;  // The first mistake in the pod, or "".
  bool is_leaving;    // It is being deleted or evicted.
};

}  // namespace berth::workloads
