// The options that choose among the objects that a command has fetched.

#pragma once

#include <vector>

#include "cli/command.h"
#include "document/value.h"

namespace berth::cli {

inline constexpr CommandOption kStatusOption{"--status", "STATE,...",
                                             "Only those in these states, such as Waiting, Held or Failed"};
inline constexpr CommandOption kUserOption{"-u,--user", "NAME,...", "Only those of these users"};
inline constexpr CommandOption kInQueueOption{"--queue", "NAME,...", "Only those in these queues"};
inline constexpr CommandOption kFieldSelectorOption{
    "--field-selector", "PATH=VALUE,...", "Only those with these fields: spec.nodeName=h100,status.phase!=Failed"};

bool HasFilters(const Arguments& arguments);
// Removes the objects that the options above leave out.
Status ApplyFilters(const Arguments& arguments, std::vector<Value>& objects);

}  // namespace berth::cli
