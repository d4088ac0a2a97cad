// What to say about a command or an option that berth lacks, such as one of Slurm's or kubectl's.

#pragma once

#include <string>

#include "base/text.h"

namespace berth::cli {

// Each gives the end of an error message, from its semicolon on; or "".
std::string AdviseOnCommand(const std::string& name);
// Suggests only an option that the command has, and that means the same.
std::string AdviseOnOption(const std::string& flag, const Strings& options);

}  // namespace berth::cli
