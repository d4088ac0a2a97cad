// Moving a cluster from Kueue to berth, and back. Each move is a list of steps, worked out from the cluster as it is,
// so a move that was cut off goes on when it is run again.
#pragma once

#include <functional>

#include "client/cluster/kube_backend.h"

namespace berth::client {

struct MigrationStep {
  std::string text;
  std::function<Status()> run;  // Requires the cluster that the step was planned for.
};

struct Migration {
  Strings obstacles;  // Why the move would not be safe now, each with its mend.
  std::vector<MigrationStep> steps;
  bool is_half_done = false;
};

// `ns` is the namespace of Kueue's controller.
Result<Migration> PlanMoveFromKueue(KubeBackend& cluster, const std::string& ns);
Result<Migration> PlanReturnToKueue(KubeBackend& cluster, const std::string& ns);

}  // namespace berth::client
