// What the webhook does about a pod's berth.dev/rdma annotation.
#pragma once

#include "scheduler/scheduler.h"

namespace berth::controller {

// Gives the pod the most widespread kind of RDMA device with which so many like it could start, as far as its
// namespace's Pod Security level allows. Returns a sentence on what it gets; "" if it asks for nothing.
std::string ProvideRdma(Value& pod, std::int64_t count, scheduler::Scheduler& scheduler);

}  // namespace berth::controller
