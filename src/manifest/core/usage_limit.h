// The UsageLimit kind, and the stored form of what has been counted against such limits.
#pragma once

#include "api/field.h"
#include "model/usage_limit.h"

namespace berth::manifest {

UsageLimit ReadUsageLimit(const Field& object);
// The entries of status.use.
Value WriteLimitUse(const std::vector<LimitUse>& uses);

Value WriteUseRecord(const UseRecord& record);
UseRecord ReadUseRecord(const Value& stored);

}  // namespace berth::manifest
