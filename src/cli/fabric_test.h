// `berth fabric test`: groups the nodes, tests them in rounds, and reports or quarantines the slow ones.
#pragma once

#include "cli/command.h"
#include "nettest/bandwidth.h"

namespace berth::cli {

// With no `names`, tests all nodes with GPUs, or those that -l selects.
Result<int> TestFabric(const Arguments& arguments, const Strings& names, const nettest::Baseline& baseline);

}  // namespace berth::cli
