// Changes to a Job's time limit.
#pragma once

#include "base/clock.h"
#include "store/store.h"

namespace berth::standalone {

inline constexpr const char* kDeadline = "activeDeadlineSeconds";

// `berth run --time` gives a Job's pods the Job's own deadline. That copy follows the Job's, although the rest of the
// template is fixed. Returns `existing` with the copy as it is to be.
Value FollowJobDeadline(Value& job, Value existing);

// Sets the limit where the Job has it. That of a sweep, or of `run --retries`, is for each pod.
void SetTimeLimit(Value& job, Seconds limit);

// The Job's running pods whose time limits are no longer the Job's, each as it is to be.
std::vector<Value> PassOnDeadlines(store::Store& store, const Value& job);

}  // namespace berth::standalone
