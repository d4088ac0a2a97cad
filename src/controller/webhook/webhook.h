// The admission webhook. It takes pods for berth and gives them their profile, passes an owner's queue and profile on
// to its template so that its pods come here too, and warns of what would keep them waiting. It writes nothing.
#pragma once

#include "scheduler/scheduler.h"

namespace berth::controller {

// Takes an AdmissionReview, and gives the one that answers it.
Value Review(const Value& review, scheduler::Scheduler& scheduler);

}  // namespace berth::controller
