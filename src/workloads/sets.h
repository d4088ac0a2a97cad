// Code shared by all sets: multi-role workloads such as JobSet and MPIJob. See workloads/integration.h.
#pragma once

#include "manifest/core/pod.h"
#include "workloads/integration.h"

namespace berth::workloads {

// Whether a workload of this kind, a set or not, never ends by itself.
bool IsService(std::string_view kind);

// One role of a gang: `count` pods like `pod`.
struct GangRole {
  Value pod;
  std::int64_t count = 0;
};

// Reads and validates a set, except for its pod templates, which ReadPod(PodOfRole()) reads.
SetSpec ReadSet(const Field& set);

// Each role's template, in the order of SetSpec::roles.
std::vector<Field> TemplatesOf(const Field& set);
std::vector<Value*> TemplatesIn(Value& set);
// True for a Job, and for most sets.
bool CanBeSuspended(std::string_view kind);
// The map in `owner` that has `suspend` and `managedBy`. The mutable overload requires a kind that can be suspended.
Value& SuspensionIn(Value& owner, const std::string& kind);
const Value& SuspensionIn(const Value& owner);
inline const Value& SuspendFlagOf(const Value& owner) { return SuspensionIn(owner)["suspend"]; }
// Whether the owner's status says that its controller has suspended it.
bool ReportsSuspended(const Value& owner);

// The set that a pod, or an intermediate Job or StatefulSet, belongs to.
std::optional<ObjectKey> SetOf(const Value& object);
// A label selector for the set's pods.
std::string SelectorOfSet(const ObjectKey& set);
// Null if the pod's labels name no role of the set.
const ReplicaRole* RoleOf(const Value& pod, const SetSpec& spec);
// The pod's rank within its role, from its index labels or annotations; 0 if it has none.
std::int64_t RankOf(const Value& pod);
// A key of group, role and rank that tells a set's concurrent pods apart, as far as its kind numbers them.
std::string PlaceInSet(const Value& pod, const SetSpec& spec);
std::string PlaceAt(const PodPosition& position, const SetSpec& spec);

// As InheritSettings(), with the defaults that the set's kind implies.
void InheritFromSet(Value& pod, const Value& set, const SetSpec& spec);
Membership MembershipInSet(const Value& pod, const Value& set, const SetSpec& spec);
// For `plan`: as Inherit(), and makes the set the pod's owner.
void JoinSet(Value& pod, const Value& set, const SetSpec& spec);

// The pods that must start together at first, by role.
std::vector<GangRole> FirstGangOf(const Value& set, const SetSpec& spec);
// A sample pod for each role of the set, with the role's pod count in one group.
std::vector<GangRole> RolesOf(const Value& set, const SetSpec& spec);
// A representative pod of any workload: the pod itself, its template, or a pod of a set's first role that has GPUs.
Value SamplePodOf(const Value& workload);

// Builds one pod of a role as the set's controller would, and applies JoinSet() to it.
Value PodOfRole(const Value& set, const SetSpec& spec, size_t role, std::int64_t group = 0, std::int64_t copy = 0,
                std::int64_t index = 0);

}  // namespace berth::workloads
