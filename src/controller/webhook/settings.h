// The webhook's part for objects that are no workloads: it refuses a queue or a limit with a mistake, since berth's
// CRDs have no schema, and signs UsageTokens.
#pragma once

#include <optional>

#include "document/value.h"

namespace berth::controller {

// Takes an AdmissionReview's request, and returns the whole answer. Nothing if the object is of another kind.
std::optional<Value> ReviewSetting(const Value& request, const std::string& key, bool beside_kueue);

}  // namespace berth::controller
