// The notices of `run --notify` that are yet to be delivered. Each is stored with the change that it tells of.
#pragma once

#include "store/store.h"

namespace berth::standalone {

// It is not a registered Kind, so no command can list or export it.
inline constexpr const char* kNoticeKind = "PendingNotice";

// Stores the notices that follow from the change of the Job's status.
void StoreNotices(store::Store& store, const Value& old_status, const Value& job);

}  // namespace berth::standalone
