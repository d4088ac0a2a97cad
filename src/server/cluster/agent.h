// `berth agent`: one node's cards, its device plugins and its GpuNode, on one event loop.
#pragma once

#include <string>

#include "kube/config.h"
#include "node/cards/keeper.h"

namespace berth {

struct AgentOptions {
  KubeConfig cluster;
  std::string node;
  std::string ns;      // Of its ConfigMaps.
  std::string values;  // The ConfigMap that has the GPU Operator's values under values.yaml; empty for none.
  std::string kubelet = "/var/lib/kubelet";
  std::string listen;  // Where the monitor reads its cards; empty for nowhere.
  KeeperOptions cards;
};

// Until SIGTERM or SIGINT, or until the GPU Operator has replaced the driver.
Status RunAgent(AgentOptions options);

}  // namespace berth
