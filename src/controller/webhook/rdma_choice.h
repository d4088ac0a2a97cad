// What the webhook does about a pod's berth.dev/rdma annotation.
#pragma once

#include "scheduler/scheduler.h"

namespace berth::controller {

// Gives the pod the most common kind of RDMA device with which `count` such pods could start, as far as its namespace's
// Pod Security level allows. Returns a message that says what the pod gets; "" if it asks for no RDMA.
std::string ProvideRdma(Value& pod, std::int64_t count, scheduler::Scheduler& scheduler);

}  // namespace berth::controller
