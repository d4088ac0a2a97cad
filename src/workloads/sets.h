// A set is a JobSet, PyTorchJob, MPIJob or LeaderWorkerSet: roles of pods that another project's controller makes.
// The roles that it makes at one time are one gang.
#pragma once

#include "manifest/core/pod.h"
#include "workloads/owner.h"

namespace berth::workloads {

inline constexpr std::array kSetKinds{"JobSet", "PyTorchJob", "MPIJob", "LeaderWorkerSet"};
bool IsSetKind(std::string_view kind);

// What those controllers write on pods.
inline constexpr const char* kJobIndexLabel = "jobset.sigs.k8s.io/job-index";
inline constexpr const char* kReplicaTypeLabel = "training.kubeflow.org/replica-type";
inline constexpr const char* kReplicaIndexLabel = "training.kubeflow.org/replica-index";
inline constexpr const char* kWorkerIndexLabel = "leaderworkerset.sigs.k8s.io/worker-index";

struct ReplicaRole {
  std::string name;
  std::int64_t copies = 1;  // The Jobs of a JobSet's role.
  std::int64_t pods = 1;    // Of each copy, at one time.
  bool in_gang = true;
  bool launches = false;  // The others are of no use without it.
  std::string stage;      // Roles of one stage are made together.
  std::string after;      // A role that must first complete.

  bool operator==(const ReplicaRole&) const = default;
};

struct SetSpec {
  std::vector<ReplicaRole> roles;
  std::int64_t groups = 1;   // A LeaderWorkerSet has all roles so many times.
  std::int64_t least = 0;    // The pods with which an elastic job runs; 0 for all.
  bool roles_alike = false;  // They come from one template.
  bool suspended = false;

  bool operator==(const SetSpec&) const = default;

  [[nodiscard]] std::int64_t CountPods() const;
  [[nodiscard]] std::int64_t SizeOfGang(const std::string& stage) const;
};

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
// The map that has `suspend`, of a Job or a set that can be suspended.
Value& SuspensionIn(Value& owner, const std::string& kind);
const Value& SuspendFlagOf(const Value& owner);
inline bool CanBeSuspended(std::string_view kind) {
  return kind == "Job" || (IsSetKind(kind) && kind != "LeaderWorkerSet");
}

// The set that a pod, or a Job or StatefulSet between the two, belongs to.
std::optional<ObjectKey> SetOf(const Value& object);
// A label selector for its pods.
std::string SelectorOfSet(const ObjectKey& set);
// Null if the pod's labels name no role of the set.
const ReplicaRole* RoleOf(const Value& pod, const SetSpec& spec);
// Orders the pods of one role as their program numbers them; 0 where nothing says.
std::int64_t RankOf(const Value& pod);
// Tells apart the pods that a set has at one time.
std::string PlaceInSet(const Value& pod);

// As Inherit(). It makes the set the pod's owner.
void JoinSet(Value& pod, const Value& set, const SetSpec& spec);

// One for each role, with its pods in one group.
std::vector<GangRole> RolesOf(const Value& set, const SetSpec& spec);
// What stands for the pods of any workload: itself, its template, or the first role of a set that has GPUs.
Value SamplePodOf(const Value& workload);

// A pod as its controller would make it, which has joined the set.
Value PodOfRole(const Value& set, const SetSpec& spec, size_t role, std::int64_t group = 0, std::int64_t copy = 0,
                std::int64_t index = 0);

}  // namespace berth::workloads
