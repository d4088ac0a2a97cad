// The Job that a `berth run` command line stands for.
#pragma once

#include "cli/command.h"
#include "document/value.h"

namespace berth::cli {

Result<Value> JobFromFlags(const Arguments& arguments, std::string_view folder);

// Generates a name for a Job whose name is needed before it is created. `prefix` must not be empty.
std::string MakeUpName(const std::string& prefix);

}  // namespace berth::cli
