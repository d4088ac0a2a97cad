// Kueue's kinds, in v1beta1 and v1beta2, and priority classes. Each reader takes the whole object.
#pragma once

#include "api/field.h"
#include "model/queue.h"

namespace berth::manifest {

Flavor ReadFlavor(const Field& object);
ClusterQueue ReadClusterQueue(const Field& object);
LocalQueue ReadLocalQueue(const Field& object);
Cohort ReadCohort(const Field& object);

// Takes the preemptionPolicy of a pod or of a PriorityClass.
bool ReadMayPreempt(const Field& policy);

struct PriorityClass {
  std::int64_t value = 0;
  bool global_default = false;
  bool may_preempt = true;
  std::string fault;
};
// Reads a PriorityClass or a WorkloadPriorityClass.
PriorityClass ReadPriorityClass(const Field& object);

}  // namespace berth::manifest
