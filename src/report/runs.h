// The runs of `berth simulate`, side by side, from the values that its `-o json` prints.
#pragma once

#include <vector>

#include "document/value.h"

namespace berth::report {

bool IsFill(const Value& run);
double NumberIn(const Value& number);
// Of a team or a size.
std::string LabelOfGroup(const Value& group);

// Tables, each with its header first. The first has a row for each figure and a column for each run.
std::vector<Strings> TabulateRuns(const std::vector<Value>& runs);
// `list` is "teams" or "sizes".
std::vector<Strings> TabulateGroups(const std::vector<Value>& runs, const char* list);
// Of the jobs that never finished.
Strings DescribeRefusals(const std::vector<Value>& runs);

std::string FormatRuns(const std::vector<Value>& runs);

}  // namespace berth::report
