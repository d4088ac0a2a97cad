// `berth monitor`: a cluster's monitor and its two ports, on one event loop.
#pragma once

#include "kube/config.h"
#include "monitoring/monitor.h"

namespace berth::controller {

struct MonitorServerOptions {
  kube::KubeConfig cluster;
  std::string ns;  // The namespace that berth is installed in.
  Strings exporters_namespaces{"gpu-operator", "nvidia-gpu-operator", "gpu-operator-resources", "kube-system"};
  std::string listen = ":9401";
  std::string metrics = ":9400";
  bool open_metrics = false;  // Whether /metrics needs no token.
  std::string agent_token;    // The file with the token that agents take.
  monitoring::Monitor::Options monitor;
};

// Runs until SIGTERM or SIGINT.
Status RunMonitor(MonitorServerOptions options);

}  // namespace berth::controller
