// `berth controller`: the election, the replica and the HTTPS routes, on one event loop.
#pragma once

#include "kube/config.h"
#include "model/settings.h"
#include "notebooks/lifecycle.h"

namespace berth::controller {

struct ControllerOptions {
  kube::KubeConfig cluster;
  std::string ns;  // Of its Lease and its Secret.
  std::string listen = ":9443";
  std::string metrics;    // An address, or "".
  std::string advertise;  // The host at which other replicas reach it.
  Settings settings;
  Strings kueue_namespaces{"kueue-system", "openshift-kueue-operator"};
  bool gpus_need_a_queue = false;
  Duration lease_duration = Seconds(15);
  Duration gang_timeout = Seconds(30);
  Duration dead_node_timeout = Seconds(30);
  bool buys_nodes = false;
  Duration cloud_poll = Seconds(5);
  bool runs_notebooks = false;
  Duration notebook_deadline = notebooks::kUsualNotebookDeadline;
  std::string pipeline_helper;  // An image. Without one, no pipelines are run.
  Duration certificate_lifetime = std::chrono::days(90);
};

// Until SIGTERM or SIGINT.
Status RunController(ControllerOptions options);

}  // namespace berth::controller
