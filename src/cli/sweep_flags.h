// The options of `berth run` that make a sweep.

#pragma once

#include "cli/command.h"
#include "document/value.h"

namespace berth::cli {

inline bool AsksForSweep(const Arguments& arguments) { return arguments.Has("array") || arguments.Has("args-file"); }

// Applies --array and --args-file to a Job that has its container.
Status AddSweep(const Arguments& arguments, Value& job);

}  // namespace berth::cli
