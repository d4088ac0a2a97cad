// Who may suspend and resume a Job on Kubernetes, and what berth records on the Job about that.
#pragma once

#include "api/object.h"

namespace berth::workloads {

// The value of kPreemptedAnnotation while berth decides whether a node or GPU fault caused a pod's failure.
inline constexpr const char* kFailed = "failed";

// Configures a new Job so that berth, not Kubernetes' backoffLimit, decides which pod failures fail the Job.
void LeaveFailuresToBerth(Value& job);
// Keeps the pods that are evicted from counting as failures of a new Job.
void IgnoreDisruptions(Value& job);

// Whether another controller decides when the Job is suspended, or nobody may suspend it.
bool IsExternallyManaged(const Value& job);
// Counts failed pods of a `berth run` Job not yet blamed on either the job or the hardware; see controller/job_loop.h.
std::int64_t CountUnjudgedFailures(const Value& job);
// How many times berth has suspended the workload.
std::int64_t CountEvictions(const Value& owner);

}  // namespace berth::workloads
