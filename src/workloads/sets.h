// What is the same for all kinds of sets. See workloads/integration.h.
#pragma once

#include "manifest/core/pod.h"
#include "workloads/integration.h"

namespace berth::workloads {

// Whether a workload of this kind, a set or not, never ends by itself.
bool IsService(std::string_view kind);

// So many pods like this one.
struct GangRole {
  Value pod;
  std::int64_t count = 0;
};

// Leaves the templates to ReadPod(PodOfRole()).
SetSpec ReadSet(const Field& set);

// Each role's template, in the order of SetSpec::roles.
std::vector<Field> TemplatesOf(const Field& set);
std::vector<Value*> TemplatesIn(Value& set);
// True for a Job, and for most sets.
bool CanBeSuspended(std::string_view kind);
// The map that has `suspend` and `managedBy`. The first requires a kind that can be suspended.
Value& SuspensionIn(Value& owner, const std::string& kind);
const Value& SuspensionIn(const Value& owner);
inline const Value& SuspendFlagOf(const Value& owner) { return SuspensionIn(owner)["suspend"]; }
// Whether its controller has acted on a suspension.
bool ReportsSuspended(const Value& owner);

// The set that a pod, or a Job or StatefulSet between the two, belongs to.
std::optional<ObjectKey> SetOf(const Value& object);
// A label selector for its pods.
std::string SelectorOfSet(const ObjectKey& set);
// Null if the pod's labels name no role of the set.
const ReplicaRole* RoleOf(const Value& pod, const SetSpec& spec);
// Orders the pods of one role as their program numbers them; 0 where nothing says.
std::int64_t RankOf(const Value& pod);
// Tells apart the pods that a set has at one time, as far as its kind numbers them.
std::string PlaceInSet(const Value& pod, const SetSpec& spec);

// As InheritSettings(), with the defaults that the set's kind implies.
void InheritFromSet(Value& pod, const Value& set, const SetSpec& spec);
Membership MembershipInSet(const Value& pod, const Value& set, const SetSpec& spec);
// For `plan`: as Inherit(), and makes the set the pod's owner.
void JoinSet(Value& pod, const Value& set, const SetSpec& spec);

// One for each role, with its pods in one group.
std::vector<GangRole> RolesOf(const Value& set, const SetSpec& spec);
// What stands for the pods of any workload: itself, its template, or the first role of a set that has GPUs.
Value SamplePodOf(const Value& workload);

// A pod as its controller would make it, which has joined the set.
Value PodOfRole(const Value& set, const SetSpec& spec, size_t role, std::int64_t group = 0, std::int64_t copy = 0,
                std::int64_t index = 0);

}  // namespace berth::workloads
