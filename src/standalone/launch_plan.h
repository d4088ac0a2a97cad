// Turns a pod with an allocation into a description of the processes that run it.
#pragma once

#include <string>

#include "devices/device_manager.h"
#include "model/node.h"
#include "runtime/launch.h"
#include "standalone/host.h"

namespace berth::standalone {

struct PodOnNode {
  const Host& host;
  const Value& pod;
  const Node& node;
  Value caller;  // The CallerContext of a job from `berth run` or a pipeline; null for any other.
  devices::DeviceManager* device_manager = nullptr;  // Null on a simulated node.
  int input = -1;                                    // The pod's standard input; see AttachedInputs.
};

Result<runtime::Launch> PlanLaunch(const PodOnNode& place);

// Plans an `exec` command with the user, GPUs, folder and environment of `container` (the first, if empty).
// `term` is the caller's TERM when its streams are a terminal, and otherwise empty.
Result<runtime::Launch> PlanExec(const PodOnNode& place, const std::string& container, const Strings& command,
                                 const std::string& term);

}  // namespace berth::standalone
