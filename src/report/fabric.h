// The results of nccl-tests, for people and for scripts.
#pragma once

#include "document/value.h"
#include "nettest/bandwidth.h"

namespace berth::report {

struct JudgedRun {
  std::string source;  // A file, or a round.
  nettest::NcclRun run;
  nettest::Verdict verdict;
};

Value DescribeRuns(const std::vector<JudgedRun>& runs);
// `heading` is that of the sources.
std::string FormatNcclRuns(const std::vector<JudgedRun>& runs, const std::string& heading);

}  // namespace berth::report
