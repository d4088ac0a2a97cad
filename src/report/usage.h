// GPU utilization and cost as text: the tables of `berth usage`, and those that `berth top` adds.
#pragma once

#include "document/value.h"

namespace berth::report {

std::string FormatUsage(const Value& usage);
// A name that a spreadsheet would take for a formula, a number or a date gets an apostrophe before it.
std::string UsageAsCsv(const Value& usage);
// A table of each job's allocated and used GPUs, with a plot. "" if no card is allocated.
std::string FormatJobUse(const Value& use);
// A card's compute utilization, memory use, power and temperature, as table cells.
Strings CardUseCells(const Value& card);

}  // namespace berth::report
