// The output of NVIDIA's nccl-tests.
#pragma once

#include "base/result.h"
#include "nettest/bandwidth.h"

namespace berth::nettest {

// Takes old and new columns, other output in between, and a launcher's marks before each line. Fails if it has no row
// of results.
Result<std::vector<NcclRun>> ParseNcclLog(std::string_view pasted);

}  // namespace berth::nettest
