// Submits the Job of a command line to a server or a cluster, and deletes it.
#pragma once

#include "api/object.h"
#include "cli/command.h"
#include "client/client.h"

namespace berth::cli {

Result<CallerContext> CurrentCallerContext();
Result<SubmitJobRequest> RequestFromFlags(const Arguments& arguments);

// Returns the reply's entry for the Job, with "warnings" formatted for printing.
Result<Value> SubmitJob(client::Client& client, const Arguments& arguments, SubmitJobRequest request);

Status DeleteJob(const client::Address& address, const ObjectKey& job, bool by_sigint = false);

}  // namespace berth::cli
