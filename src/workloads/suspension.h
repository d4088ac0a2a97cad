// Who may suspend and resume a Job on Kubernetes, and what berth records on the Job about that.
#pragma once

#include "api/object.h"

namespace berth::workloads {

// The value of kPreemptedAnnotation while a failure is being judged.
inline constexpr const char* kFailed = "failed";

// For a new Job, whose failures berth is to judge.
void LeaveFailuresToBerth(Value& job);
// Whether another controller decides when the Job is suspended.
bool IsExternallyManaged(const Value& job);
// The failed pods of a Job of `berth run` that berth has yet to judge; see controller/job_loop.h.
std::int64_t CountUnjudgedFailures(const Value& job);
// How often berth has suspended it.
std::int64_t CountEvictions(const Value& owner);

}  // namespace berth::workloads
