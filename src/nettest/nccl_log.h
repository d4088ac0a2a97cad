// Parses the output of NVIDIA's nccl-tests.
#pragma once

#include "base/result.h"
#include "nettest/bandwidth.h"

namespace berth::nettest {

// Accepts old and new column layouts, interleaved output, and a launcher's prefix on each line. Fails if the log has no
// row of results.
Result<std::vector<NcclRun>> ParseNcclLog(std::string_view pasted);

}  // namespace berth::nettest
