// Recognizes a script for Slurm's sbatch. To a shell its #SBATCH lines are comments, so it would run without its GPUs.
#pragma once

#include <optional>

#include "document/value.h"

namespace berth::checks {

struct SlurmScript {
  StringMap flags;  // The equal options of `berth run`, without their dashes.
  Strings others;   // The directives that have no equal.

  // Advice: the `berth run` line for this command, and what it leaves out.
  [[nodiscard]] std::string Advise(const Strings& command) const;
};

// Reads the #SBATCH lines before the first command, as sbatch does, within the first 64 KiB. Nothing if there are none.
std::optional<SlurmScript> ReadSlurmScript(std::string_view bytes);

}  // namespace berth::checks
