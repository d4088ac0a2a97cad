// The settings that a pod gets from its top-level owner: gang, role, time limit and suspension.
//
// A standalone server and `plan` create the pods, and record these settings in their annotations. On Kubernetes other
// controllers create the pods, so berth's controller derives the settings from the owner each time.
#pragma once

#include "api/object.h"
#include "base/clock.h"

namespace berth::workloads {

enum class Suspension : std::uint8_t {
  kNone,
  kUntilQueued,  // The owner has `suspend: true`, which a queue overrides.
  kHeld,         // The owner has kHoldAnnotation too, so no queue overrides it.
};

struct Membership {
  std::optional<ObjectKey> owner;
  std::string owner_uid;
  std::optional<ObjectKey> top;  // The last of the owner's own owners, such as a TrainJob, if it has any.
  std::string pod_group;         // See manifest/core/pod_group.h. It overrides the gang of an owner that is no set.

  bool in_gang = false;
  bool is_independent = false;            // One of several pods of a Job that is no gang. It is evicted by itself.
  std::optional<std::int64_t> gang_size;  // Set only where a gang may lack pods: on Kubernetes, and in a set.
  std::string gang_part;                  // Which gang the pod is in, if its set (such as a JobSet) has several.
  std::string role;                       // The pod's role in a set, such as a JobSet.
  std::optional<std::int64_t> role_size;  // See ReplicaRole::required.
  std::optional<Time> gang_since;         // When the gang was created. Evictions do not reset its waiting time.

  std::int64_t arrival = 0;             // Lower numbers came earlier.
  std::int64_t time_limit_seconds = 0;  // The owner's time limit; 0 for none.
  Suspension suspension = Suspension::kNone;
  // Set for a pod that does not exist, whose place in its gang is held: before it is first made, or after it has run.
  enum class Placeholder : std::uint8_t { kNone, kForLaterPod, kForLostPod } placeholder = Placeholder::kNone;
  bool is_suspect = false;  // Whether GPUs have recently failed under the pod's workload.
};

// Reads the membership from the pod's ownerReferences and annotations.
Membership MembershipOf(const Value& pod);
// Reads and writes kTopOwnerAnnotation.
std::optional<ObjectKey> RecordedTopOf(const Value& pod);
void RecordTop(const ObjectKey& top, Value& pod);
// Writes the gang, the time limit and the suspension into the pod's annotations.
void RecordMembership(const Membership& membership, Value& pod);

}  // namespace berth::workloads
