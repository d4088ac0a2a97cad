// Backs up a state folder while its server runs, and restores such a backup.
#pragma once

#include "base/result.h"
#include "base/text.h"

namespace berth::standalone {

// Makes the folder `backup`, whole or not at all. `with_files` adds workspaces, checkpoints and artifacts. Returns
// warnings.
Result<Strings> BackUp(const std::string& state_folder, const std::string& backup, bool with_files);

// Fails while a server or a job of the state folder runs. Deletes nothing: returns the folder to which the previous
// contents were moved, or "" if there were none.
Result<std::string> Restore(const std::string& backup, const std::string& state_folder);

}  // namespace berth::standalone
