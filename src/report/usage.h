// Use and cost as text: the tables of `usage`, and those that `top` adds.
#pragma once

#include "document/value.h"

namespace berth::report {

std::string FormatUsage(const Value& usage);
// A name that a spreadsheet would take for a formula, a number or a date gets an apostrophe before it.
std::string UsageAsCsv(const Value& usage);
// Held against used, by job, with a plot. "" if no card is held.
std::string FormatJobUse(const Value& use);
// Compute, memory, power and temperature, as cells.
Strings CardUseCells(const Value& card);

}  // namespace berth::report
