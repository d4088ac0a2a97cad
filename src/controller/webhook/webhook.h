// The admission webhook. It assigns pods to berth and applies their profile, copies an owner's queue and profile to its
// pod template so that its pods reach the webhook too, and warns of what would keep them pending. It stores nothing.
#pragma once

#include "scheduler/scheduler.h"

namespace berth::controller {

// Takes an AdmissionReview request, and returns the response.
Value Review(const Value& review, scheduler::Scheduler& scheduler);

}  // namespace berth::controller
