// A Job's podFailurePolicy, as Kubernetes reads it.
#pragma once

#include "api/field.h"

namespace berth::workloads {

enum class FailureAction : std::uint8_t { kCount, kIgnore, kFailIndex, kFailJob };

// The action of the first rule that matches the failed pod.
FailureAction JudgeFailure(const Value& policy, const Value& pod);

// Reports what Kubernetes would refuse in a Job's podFailurePolicy, backoffLimitPerIndex and maxFailedIndexes.
void CheckFailurePolicy(const Field& job_spec);

}  // namespace berth::workloads
