// Reads a pod's workload identity and scheduling attributes, as opposed to its resource requests.
#pragma once

#include <string>

#include "manifest/catalog.h"
#include "workloads/lifecycle.h"
#include "workloads/pod_info.h"

namespace berth::scheduler {

// "namespace/name": what the engine calls a pod.
inline std::string PodId(const ObjectKey& key) { return key.ns + "/" + key.name; }
ObjectKey PodKey(const std::string& id);

struct WorkloadName {
  std::string id;
  std::string title;
};
WorkloadName NameWorkloadOf(const Value& pod, const workloads::Membership& membership);
inline WorkloadName NameWorkloadOf(const Value& pod) { return NameWorkloadOf(pod, workloads::MembershipOf(pod)); }
// The Workload::eviction_group shared by all pods of one owner; "" if the owner cannot be suspended, or the pod is in a
// pod group, or is one of a Job's independent pods.
std::string EvictionGroupOf(const workloads::Membership& membership);

struct SchedulingInfo {
  std::int64_t arrival = 0;
  Time since;
  Duration limit{};
  // Equal for pods with the same user, image and GPU count, whose commands start with the same words, ignoring numbers.
  std::string similarity_key;
  bool is_service = false;
  bool nominated = false;
  std::optional<Duration> checkpoint_every;
  workloads::Suspension suspension = workloads::Suspension::kNone;
};
// A pod without a creationTimestamp is taken to have begun waiting `now`.
SchedulingInfo SchedulingInfoOf(const workloads::PodInfo& pod, Time now);

// See Workload::checkpoint_every. A Deployment's pod has no work to lose.
std::optional<Duration> CheckpointPeriodOf(const workloads::PodInfo& pod);

// Whether an ended pod succeeded or reached its time limit. Only such pods are used to predict run times.
bool EndedOnItsOwn(const Value& pod);

// The workload as if this pod were all of it, with one pod set.
Workload WorkloadOfPod(const workloads::PodInfo& pod, const manifest::Catalog& catalog, Time now);

}  // namespace berth::scheduler
