// Reads ResourceSlices and DeviceTaintRules.
#pragma once

#include "api/field.h"
#include "model/device.h"

namespace berth::manifest {

struct ResourceSlice {
  struct Entry {
    std::shared_ptr<const Device> device;
    std::vector<Taint> taints;
    std::map<std::string, Resources> counters;  // What it consumes, by counter set.
  };

  std::string driver;
  std::string pool;
  std::int64_t generation = 0;
  std::int64_t slice_count = 1;
  std::string node_name;
  std::vector<Entry> devices;
  std::map<std::string, Resources> counter_sets;
  std::uint64_t hash = 0;
};

ResourceSlice ReadResourceSlice(const Field& object);

struct DeviceTaintRule {
  std::optional<DeviceId> selector;  // An empty part matches any. Without it, the rule matches no device.
  Taint taint;

  bool operator==(const DeviceTaintRule&) const = default;
  [[nodiscard]] bool Matches(const DeviceId& id) const;
};

DeviceTaintRule ReadDeviceTaintRule(const Field& object);

// A quantity of a capacity or a counter, in thousandths.
std::int64_t ReadCapacityAmount(const Field& quantity);
// The first member of the map that has a value and is not among `known`, or "".
std::string FindUnknownField(const Field& map, std::string_view known);

}  // namespace berth::manifest
