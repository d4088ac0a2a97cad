// What pods inherit from their owners: Jobs, Deployments, ReplicaSets, StatefulSets and sets (such as JobSets).
//
// An owner's id is its uid. A set's is its kind, namespace and name, since its pods may know no more of it.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>

#include "api/gpu_faults.h"
#include "workloads/sets.h"
#include "workloads/suspension.h"

namespace berth::controller {

struct OwnerInfo {
  ObjectKey key;
  std::string uid;
  std::string parent_uid;  // For a ReplicaSet, the uid of its Deployment.
  Value object;            // The owner, trimmed to what InheritSettings() and MembershipUnder() read.
  workloads::OwnerSpec spec;
  std::int64_t gang_size = 0;
  std::int64_t arrival = 0;
  std::optional<Time> requeued_at;  // See kRequeuedAnnotation.
  std::shared_ptr<const workloads::SetSpec> set;
  int attempt = 1;
  bool failing = false;         // It is cancelled, or has unjudged failures; see CountUnjudgedFailures().
  std::int64_t generation = 0;  // Set only for kinds that update their pods in place.
  GpuFaultRecord gpu_faults;    // GPU faults under this owner's pods. Only a Job's survive a controller restart.
};

std::string IdOfOwner(const Value& owner);

class Owners {
 public:
  // The id of the pod's owner; "" unless berth watches that kind.
  static std::string IdOfOwnerOf(const Value& pod);

  // Takes the object, or null once it is gone. Returns the ids of the owners whose pods are affected by the change.
  Strings Set(const ObjectKey& key, const Value* object);

  // The top-level owner of this one; null until both have been seen.
  [[nodiscard]] const OwnerInfo* Top(const std::string& uid) const;

  // Null unless the owner has been seen.
  [[nodiscard]] const OwnerInfo* Find(const std::string& uid) const {
    const auto found = owners_.find(uid);
    return found == owners_.end() ? nullptr : &found->second;
  }
  // Requires an owner that has been seen.
  FaultVerdict NoteGpuFault(const std::string& uid, const GpuFault& fault) {
    return owners_.at(uid).gpu_faults.Note(fault);
  }

  // Returns a FIFO sort key. Timestamps have whole seconds, so ties go by the order in which objects were first seen.
  std::int64_t NoteArrival(const Value& object, std::optional<Time> requeued_at = std::nullopt);

 private:
  std::map<ObjectKey, std::string> uids_;
  std::map<std::string, OwnerInfo> owners_;
  std::map<std::string, std::set<std::string>> children_;
  std::int64_t arrivals_ = 0;
};

}  // namespace berth::controller
