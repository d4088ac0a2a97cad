// Backs up a state folder while its server runs, and restores such a backup.
#pragma once

#include "base/result.h"
#include "base/text.h"

namespace berth::standalone {

// Makes the folder `backup`, whole or not at all. `with_files` adds workspaces, checkpoints and artifacts. Returns
// warnings.
Result<Strings> BackUp(const std::string& state_folder, const std::string& backup, bool with_files);

struct Restored {
  std::string aside;      // Where the state folder's earlier files went; empty if it had none.
  std::int64_t held = 0;  // The workloads that had not ended, and now wait for `berth release`.
};

// Restores a backup into a state folder that no server or job uses. Removes nothing.
Result<Restored> Restore(const std::string& backup, const std::string& state_folder);

}  // namespace berth::standalone
