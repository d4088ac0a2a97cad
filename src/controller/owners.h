// What pods inherit from their owners: Jobs, Deployments, ReplicaSets, StatefulSets, sets (such as JobSets),
// and the owners of those.
//
// An owner's id is its uid. A set's or a parent's is its kind, namespace and name, since its pods may know no more of
// it.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>

#include "api/gpu_faults.h"
#include "controller/lookups.h"
#include "workloads/sets.h"
#include "workloads/suspension.h"

namespace berth::controller {

struct OwnerInfo {
  ObjectKey key;
  std::string uid;
  Value parent;           // Its own owner reference, if it has one.
  std::string parent_id;  // Set if berth watches the parent's kind.
  Value object;           // The owner, trimmed to what InheritSettings() and MembershipUnder() read.
  workloads::OwnerSpec spec;
  std::int64_t gang_size = 0;
  std::int64_t arrival = 0;
  std::optional<Time> requeued_at;  // See kRequeuedAnnotation.
  std::shared_ptr<const workloads::SetSpec> set;
  std::shared_ptr<const Value> templates;  // The whole set, if it may need placeholders.
  bool is_over = false;
  int attempt = 1;
  bool failing = false;         // It is cancelled, or has unjudged failures; see CountUnjudgedFailures().
  std::int64_t generation = 0;  // Set only for kinds that update their pods in place.
  GpuFaultRecord gpu_faults;    // GPU faults under this owner's pods. Only a Job's survive a controller restart.
};

// What the owners above a pod's own give it.
struct Lineage {
  std::optional<ObjectKey> top;
  Value labelled;           // An object with the queue and priority labels of the highest that has each.
  bool is_complete = true;  // False while one is being looked up, or has not been seen.
  bool is_looking = false;
  std::string unreadable;  // Which one could not be read, and why.
  Value first_unknown;     // The first reference that took a lookup.
};

std::string IdOfOwner(const Value& owner);
// The id of the owner that the reference names; "" unless berth watches that kind.
std::string IdOfReference(const std::string& ns, const Value& reference);

class Owners {
 public:
  // The id of the pod's owner; "" unless berth watches that kind.
  static std::string IdOfOwnerOf(const Value& pod);

  // Takes the object, or null once it is gone. Returns the ids of the owners whose pods are affected by the change.
  Strings Set(const ObjectKey& key, const Value* object);

  // The owner whose template made the pod: for a ReplicaSet its Deployment. Null until both have been seen.
  [[nodiscard]] const OwnerInfo* Top(const std::string& uid) const;

  // The owner that berth suspends and counts the attempts of: the parent, for the child of a TrainJob or a RayJob.
  [[nodiscard]] const OwnerInfo& Suspender(const OwnerInfo& owner) const;
  // Follows the owner references from this one to the top.
  Lineage FollowUp(const std::string& ns, const Value& reference, Lookups& lookups) const;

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
