// Open Data Hub's HardwareProfile, in both its dashboard and its infrastructure API group.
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
  Resources most;  // Each resource's maxCount. A resource without one is absent.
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
