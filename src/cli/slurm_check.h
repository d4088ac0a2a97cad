// Keeps `berth run` from running a script for Slurm without what its #SBATCH lines ask for.
#pragma once

#include "cli/command.h"

namespace berth::cli {

// Catches Slurm's -d and -n, which `berth run` has too, with other meanings.
Status CheckForSlurmOptions(const Arguments& arguments);
// Fails, with the equal `berth run` line, if the command is such a script and the options do not replace its lines.
Status CheckForSlurmScript(const Arguments& arguments);

}  // namespace berth::cli
