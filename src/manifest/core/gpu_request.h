// The berth.dev/ annotations that say what kind of cards a pod wants. A pod, its owner or a profile can carry them.
#pragma once

#include <optional>
#include <string>

#include "api/field.h"
#include "model/workload.h"

namespace berth::manifest {

struct GpuRequest {
  Share share;
  std::optional<Link> link;
  std::optional<Isolation> isolation;
  Strings models;  // See NodeRules::gpu_models.
  bool operator==(const GpuRequest&) const = default;
};

GpuRequest ReadGpuRequest(const Field& annotations);

// Rounds down to thousandths, so that three shares of 0.3333 fit on one GPU.
MilliGpu ReadGpuFraction(const Field& fraction);

}  // namespace berth::manifest
