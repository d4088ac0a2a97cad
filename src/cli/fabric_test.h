// `berth fabric test`: which nodes are tested together, the rounds, and what follows from them.
#pragma once

#include "cli/command.h"
#include "nettest/bandwidth.h"

namespace berth::cli {

// `names` is empty for all nodes with GPUs, or those of -l.
Result<int> TestFabric(const Arguments& arguments, const Strings& names, const nettest::Baseline& baseline);

}  // namespace berth::cli
