// The Job that a `berth run` command line stands for.
#pragma once

#include "cli/command.h"
#include "document/value.h"

namespace berth {

Result<Value> JobFromFlags(const Arguments& arguments, std::string_view folder);

}  // namespace berth
