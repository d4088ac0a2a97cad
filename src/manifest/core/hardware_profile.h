// HardwareProfile, in the dashboard and the infrastructure group of Open Data Hub.
#pragma once

#include <string>
#include <vector>

#include "api/field.h"
#include "manifest/core/gpu_request.h"

namespace berth::manifest {

struct HardwareProfile {
  std::string display_name;
  std::string description;
  bool enabled = true;
  Resources defaults;
  Resources least;
  Resources most;  // Without those that have no limit.
  Labels node_selector;
  std::vector<Toleration> tolerations;
  std::string queue;
  std::string priority_class;
  GpuRequest gpu_request;
  std::string fault;
};

HardwareProfile ReadHardwareProfile(const Field& object);

// Fails if the amount is outside the profile's minCount and maxCount.
Status CheckWithinProfile(const HardwareProfile& profile, const std::string& resource, std::int64_t amount);

}  // namespace berth::manifest
