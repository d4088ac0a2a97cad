// A copy of a state folder that is taken while its server runs, and the way back.
#pragma once

#include "base/result.h"
#include "base/text.h"

namespace berth::standalone {

// Makes the folder `backup`, whole or not at all. `with_files` adds workspaces, checkpoints and artifacts. Returns
// warnings.
Result<Strings> BackUp(const std::string& state_folder, const std::string& backup, bool with_files);

// Refuses while a server or a job of the state folder runs. Removes nothing: returns the folder that has what was
// there before, or "".
Result<std::string> Restore(const std::string& backup, const std::string& state_folder);

}  // namespace berth::standalone
