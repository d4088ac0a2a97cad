// What a pod says of the workload that it belongs to, beside what it asks for.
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
// What all pods of its owner have as Workload::eviction_group; "" unless its owner can be suspended, and it is in no
// pod group.
std::string EvictionGroupOf(const workloads::Membership& membership);

struct SchedulingInfo {
  std::int64_t arrival = 0;
  Time since;
  Duration limit{};
  // The same for pods of one user with one image and as many GPUs, whose commands begin alike, numbers aside.
  std::string similarity_key;
  bool is_service = false;
  bool nominated = false;
  workloads::Suspension suspension = workloads::Suspension::kNone;
};
// A pod that does not say when it was created began to wait `now`.
SchedulingInfo SchedulingInfoOf(const workloads::PodInfo& pod, Time now);

// Whether a pod that has ended says how long its similar workloads will run: it succeeded, or reached its time limit.
bool EndedOnItsOwn(const Value& pod);

// The workload as if this pod were all of it, with one pod set.
Workload WorkloadOfPod(const workloads::PodInfo& pod, const manifest::Catalog& catalog, Time now);

}  // namespace berth::scheduler
