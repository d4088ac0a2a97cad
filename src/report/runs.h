// The runs of `berth simulate`, side by side, from the values that its `-o json` prints.
#pragma once

#include <vector>

#include "document/value.h"

namespace berth::report {

bool IsFill(const Value& run);
double NumberIn(const Value& number);
// The display name of a team or a job size.
std::string LabelOfGroup(const Value& group);

// These two return table rows, header first. TabulateRuns() has a row for each metric and a column for each run.
std::vector<Strings> TabulateRuns(const std::vector<Value>& runs);
// `list` is "teams" or "sizes".
std::vector<Strings> TabulateGroups(const std::vector<Value>& runs, const char* list);
// One line for each run with jobs that never finished: how many, and why the first could not run.
Strings DescribeRefusals(const std::vector<Value>& runs);

std::string FormatRuns(const std::vector<Value>& runs);

}  // namespace berth::report
