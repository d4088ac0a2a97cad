// `berth agent`: one node's cards, its device plugins and its GpuNode, on one event loop.
#pragma once

#include <string>

#include "devices/device_manager.h"
#include "kube/config.h"

namespace berth::agent {

struct AgentOptions {
  kube::KubeConfig cluster;
  std::string node;
  std::string ns;      // Namespace of the ConfigMaps that hold the GPU config.
  std::string values;  // The ConfigMap that has the GPU Operator's values under values.yaml; empty for none.
  std::string kubelet = "/var/lib/kubelet";
  std::string listen;  // Address on which GPU readings are served to the monitor; empty for none.
  devices::DeviceManagerOptions cards;
};

// Runs until SIGTERM or SIGINT, or until the GPU Operator has replaced the driver.
Status RunAgent(AgentOptions options);

}  // namespace berth::agent
