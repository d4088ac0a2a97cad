// Gathers ResourceSlices into pools, and gives each node the devices that it reaches. Of a pool, only the highest
// generation counts, and only once all its slices are there.
#pragma once

#include <set>

#include "manifest/dra/resource_slice.h"
#include "model/node.h"

namespace berth::manifest {

// A node group with this label "true" has its GPUs published by NVIDIA's DRA driver.
inline constexpr const char* kDraPluginLabel = "nvidia.com/dra-kubelet-plugin";

struct DevicePool {
  std::map<std::string, ResourceSlice> slices;
  // These follow from `slices`. Its `links` and `resources` are not set, and `gpus` has no limit.
  DeviceSet set;
  std::set<std::string> nodes;  // Those that are named by a slice or a local device.
  bool has_network_devices = false;
};

class DevicePools {
 public:
  using Key = std::pair<std::string, std::string>;  // The driver and the pool's name.

  // Both take null once the object is gone. They return the nodes whose devices may have changed; nothing for all.
  std::optional<Strings> SetSlice(const std::string& name, const Value* object);
  std::optional<Strings> SetTaintRule(const std::string& name, const Value* object);

  // The node's devices, without DeviceSet::resources. Nothing if it reaches no slice.
  [[nodiscard]] std::optional<DeviceSet> DevicesOf(const Node& node) const;
  // The devices that NVIDIA's driver will publish for a node that is yet to be bought.
  [[nodiscard]] DeviceSet ExpectedDevicesOf(const Node& node) const;

  [[nodiscard]] const std::map<Key, DevicePool>& all() const { return pools_; }
  // The pool's devices; empty if there is no such pool.
  [[nodiscard]] const DeviceSet& SetOf(const DeviceId& id) const;

 private:
  void Rebuild(const Key& key, std::optional<Strings>& changed);
  [[nodiscard]] DeviceSet Merge(const std::vector<const DevicePool*>& pools, const Node& node) const;

  std::map<Key, DevicePool> pools_;
  std::map<std::string, Key> pool_of_slice_;
  std::map<std::string, std::set<Key>> by_node_;  // Under "" are the pools with network devices.
  std::map<std::string, DeviceTaintRule> rules_;
};

}  // namespace berth::manifest
