// Applies a container's Kubernetes platform spec to its pod: placement, volumes, secrets and labels.
#pragma once

#include "pipelines/compiled/inputs.h"
#include "pipelines/compiled/placeholders.h"

namespace berth::pipelines {

// `pod` must have only that container. Settings that depend on a value not known yet are left out.
void AddPlatform(const Field& platform, const DagScope& scope, const Filler& filler, Value& pod);

}  // namespace berth::pipelines
