// What cards are doing at one moment. Compute is the percent of the time in which a kernel ran, and memory is in bytes.
// A figure that is not known is NaN, which is neither above nor below anything, and so never passes for idle.
#pragma once

#include <cmath>
#include <vector>

#include "base/clock.h"

namespace berth::inline model {

struct PodReading {
  std::string pod;       // "namespace/name", or its uid.
  double compute = NAN;  // Of its MIG instances if it has any, and otherwise of the whole card.
  double memory = NAN;
  double memory_total = NAN;  // Of those instances.
  bool is_of_device = false;  // It is that of a card or an instance that others may share.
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
  double memory_busy = NAN;  // Percent of the time.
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
