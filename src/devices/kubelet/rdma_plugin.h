// Offers a node's RDMA adapters to the kubelet, for many pods at once, so that none needs to be privileged.
#pragma once

#include "devices/kubelet/device_plugin.h"
#include "devices/nvidia/driver_files.h"
#include "model/node.h"

namespace berth::devices {

class RdmaPlugin {
 public:
  // `loop` and `files` must outlive this object.
  RdmaPlugin(EventLoop& loop, const std::string& kubelet, const DriverFiles& files);

  // Updates the advertised devices. The plugin registers with the kubelet only once the node has a usable adapter.
  void Follow(const Node& node);
  void Step();

 private:
  void Answer(const DeviceRequest& request, bool binding, const net::GrpcCall& call) const;

  const DriverFiles& files_;
  DevicePlugin plugin_;
  std::string adapters_;
};

}  // namespace berth::devices
