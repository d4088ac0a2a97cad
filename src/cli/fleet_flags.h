// The options of `berth run` whose meaning depends on the nodes and jobs that exist.

#pragma once

#include "cli/command.h"
#include "client/client.h"

namespace berth::cli {

// Applies --node, --mig and --gpu-model. Refuses a name that no node has, unless a node group could yet bring it.
Status FitToFleet(client::Client& client, const Arguments& arguments, SubmitJobRequest& request);

// Applies --after and --after-any. Each names the Job that has the name now, and no later one.
Status AddDependencies(client::Client& client, const Arguments& arguments, SubmitJobRequest& request);

}  // namespace berth::cli
