// `berth pipeline outputs`: lists the outputs of a run's steps, and fetches their artifacts.
#pragma once

#include "api/object.h"
#include "cli/command.h"
#include "client/client.h"

namespace berth::cli {

Status ShowOutputs(const Arguments& arguments, client::Client& client, const ObjectKey& run);

}  // namespace berth::cli
