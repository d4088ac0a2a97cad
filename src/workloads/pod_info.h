// A pod, parsed once and shared by all the code that makes decisions about it.
#pragma once

#include "manifest/core/pod.h"
#include "workloads/membership.h"

namespace berth::workloads {

struct PodInfo {
  // `pod` must outlive the PodInfo.
  explicit PodInfo(const Value& pod) : PodInfo(pod, MembershipOf(pod)) {}
  PodInfo(const Value& pod, Membership of_pod);

  const Value& object;  // The raw pod, for its status and the labels that are not parsed.
  ObjectKey key;
  Membership membership;
  manifest::PodSpec spec;  // Includes the gang size, role and GPU fault mark that come from `membership`.
  std::string error;       // The first mistake in the pod, or "".
  bool is_leaving;         // Whether the pod is being deleted or evicted.
};

}  // namespace berth::workloads
