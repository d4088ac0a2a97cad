// Counts the pods that have just ended in the status of their Job or Deployment, by its failure policy.
#pragma once

#include "standalone/owned_pods.h"

namespace berth::standalone {

// The condition that a failing Job gets first, as on Kubernetes. It is marked Failed once its pods have ended.
inline constexpr const char* kFailing = "FailureTarget";

struct Retries {
  Time next_pod;                       // No pod is made before this.
  workloads::IndexSet paused_indexes;  // They wait for a pause of their own to end.
  Time next_index = kFarFuture;        // When the first of those does.
  bool has_timed_out = false;          // A pod has just reached its own deadline.
};

// Sets kFailing if a rule of podFailurePolicy says so. `gang_holds_gpus`: other pods of its gang still run.
Retries NoteOutcomes(const OwnedPods::UncountedPods& pods, const workloads::OwnerSpec& spec, bool gang_holds_gpus,
                     Value& owner, Time now);

// Sets kFailing if too many indexes have failed, or if any has and `is_over`. Returns whether it did.
bool FailForIndexes(const workloads::OwnerSpec& spec, bool is_over, Value& job);

}  // namespace berth::standalone
