// A container's part of the Kubernetes section: where it may run, and its volumes, secrets and labels.
#pragma once

#include "pipelines/compiled/inputs.h"
#include "pipelines/compiled/placeholders.h"

namespace berth::pipelines {

// Takes a pod that has that one container. What depends on a value that is not known yet is left out.
void AddPlatform(const Field& platform, const DagScope& scope, const Filler& filler, Value& pod);

}  // namespace berth::pipelines
