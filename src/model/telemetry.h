// GPU utilization at one moment. Compute is the percent of the time in which a kernel ran, and memory is in bytes. An
// unknown value is NaN, which fails every threshold comparison, and so is never mistaken for idle.
#pragma once

#include <cmath>
#include <vector>

#include "base/clock.h"

namespace berth::inline model {

struct PodReading {
  std::string pod;       // "namespace/name", or its uid.
  double compute = NAN;  // Relative to the pod's MIG instances if it has any, and otherwise to the whole card.
  double memory = NAN;
  double memory_total = NAN;  // The total memory of the pod's MIG instances.
  bool is_of_device = false;  // The values are for a whole card or instance, which other pods may share.
};

struct InstanceReading {
  std::string profile;
  std::string id;
  double compute = NAN;
  double memory = NAN;
  double memory_total = NAN;
};

struct CardReading {
  std::string uuid;
  int index = 0;
  std::string model;
  std::string bus_id;
  std::string device;  // "nvidia0"
  double compute = NAN;
  double memory = NAN;
  double memory_total = NAN;
  double memory_busy = NAN;  // The percent of the time in which memory was read or written.
  double watts = NAN;
  double millijoules = NAN;
  double celsius = NAN;
  double sm_megahertz = NAN;
  double memory_megahertz = NAN;
  std::vector<InstanceReading> instances;
  std::vector<PodReading> pods;
};

struct NodeReading {
  enum class Origin : std::uint8_t { kNvml, kSimulated, kDcgmExporter };

  Time time;
  Origin origin = Origin::kNvml;
  std::vector<CardReading> cards;
};

}  // namespace berth::inline model
