// The shell script around a job's command, for --args-file and --output FILE.

#pragma once

#include "cli/command.h"
#include "document/value.h"

namespace berth::cli {

// The value of --output if it names a file and not a format; otherwise "".
std::string OutputFileOf(const Arguments& arguments);

// Wraps the command of the pod, if the options need that. A relative file is in `folder`, unless that is empty.
Status WrapCommand(const Arguments& arguments, const std::string& folder, Value& pod);

}  // namespace berth::cli
