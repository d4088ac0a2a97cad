// The Job that a `berth run` command line stands for.
#pragma once

#include "cli/command.h"
#include "document/value.h"

namespace berth::cli {

Result<Value> JobFromFlags(const Arguments& arguments, std::string_view folder);

// For a Job whose name must be known before it exists. Requires a prefix.
std::string MakeUpName(const std::string& prefix);

}  // namespace berth::cli
