// The records of ended Jobs, as a PastJobsRequest gives them.

#pragma once

#include <vector>

#include "document/value.h"
#include "report/listing.h"

namespace berth::report {

// What the job held and cost, and the most memory that it used.
Cells CostCellsOf(const Value& record);

std::string FormatPastJobs(const std::vector<Value>& records, bool has_namespaces, bool is_wide);

}  // namespace berth::report
