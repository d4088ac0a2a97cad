// Follows the progress and the logs of a pipeline run.
#pragma once

#include "api/object.h"
#include "cli/log_printer.h"

namespace berth::cli {

// Prints a line whenever a step changes, and the last output of one that fails. Returns the run once it is over.
Result<Value> FollowRun(const client::Address& address, const ObjectKey& key, const std::string& uid);
// Prints the output of the run's steps, each line prefixed with its step's name.
Status PrintLogsOfRun(client::Client& client, const Value& run, LogPrinter::Style style, bool follows);

}  // namespace berth::cli
