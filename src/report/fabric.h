// The results of nccl-tests, for people and for scripts.
#pragma once

#include "document/value.h"
#include "nettest/bandwidth.h"

namespace berth::report {

struct JudgedRun {
  std::string source;  // The log file or the test round that the run came from.
  nettest::NcclRun run;
  nettest::Verdict verdict;
};

Value DescribeRuns(const std::vector<JudgedRun>& runs);
// `heading` is the title of the column that shows each run's source.
std::string FormatNcclRuns(const std::vector<JudgedRun>& runs, const std::string& heading);

}  // namespace berth::report
