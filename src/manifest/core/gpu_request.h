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
  bool operator==(const GpuRequest&) const = default;
};

GpuRequest ReadGpuRequest(const Field& annotations);

}  // namespace berth::manifest
