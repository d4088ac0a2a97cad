// A pod's place in its workload: what its top-level owner decides for it.
//
// One server and `plan` make the pods themselves, and record this in their annotations. On Kubernetes others make the
// pods, so the controller works it out from the owner each time.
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
  std::string pod_group;  // The name of its Kueue pod group, which counts in place of the owner's gang.

  bool in_gang = false;
  std::optional<std::int64_t> gang_size;  // Known only where pods can be missing: on Kubernetes, and in a set.
  std::string gang_part;                  // Which gang of a set that has several.
  std::string role;                       // In a set.
  std::optional<Time> gang_since;         // A gang has waited since it was created, however often it was evicted.

  std::int64_t arrival = 0;             // Lower numbers came earlier.
  std::int64_t time_limit_seconds = 0;  // The owner's. 0 for none.
  Suspension suspension = Suspension::kNone;
  bool is_suspect = false;  // GPUs have lately failed under its workload.
};

// As the pod's ownerReferences and annotations have it.
Membership MembershipOf(const Value& pod);
// Writes the gang, the time limit and the suspension into the pod's annotations.
void RecordMembership(const Membership& membership, Value& pod);

}  // namespace berth::workloads
