// The page of `berth simulate --report`: one HTML file that loads nothing and runs no script.
#pragma once

#include <vector>

#include "document/value.h"

namespace berth::report {

// Takes at least one run, each with its "plots". `trace` is the name of the file of jobs.
std::string FormatRunsPage(const std::vector<Value>& runs, std::string_view trace);

}  // namespace berth::report
