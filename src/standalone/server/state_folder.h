// The folder that holds all that a server keeps:
//
//   lock        locked for as long as a server runs
//   berth.sock  the socket
//   berth.db    the store
//   history.db  the jobs that have ended
//   usage.db, alarms.db  see history/
//   pods/       logs and journals
//   checkpoints/  a folder for each job
//   workspaces/, notebooks/  see standalone/notebook_folders.h
//   artifacts/  see standalone/local_pipelines.h
//   host-key    a secret of the dashboard's
//   values.yaml.good  the last values that had no mistake
//   mps/        the folders of the MPS daemons
//   bin/        the simulated nvidia-smi and nvidia-cuda-mps-control
//
// What is added here and must last belongs in backup.cc too.
#pragma once

#include <string>

#include "api/socket.h"
#include "base/file.h"

namespace berth::standalone {

struct StateFolder {
  std::string path;  // Absolute.
  Fd lock;
};

// Creates the folder if it is missing. Refuses one that another server holds, or that another user could write to.
Result<StateFolder> ClaimStateFolder(const std::string& path);
// Fails if the store is blank although the folder has been used, since a server would remove what is left as strays.
Status CheckStoreIsThere(const std::string& path);
// Whether a server of this user could start on it. The folder need not exist.
Status CheckStateFolder(const std::string& path);

}  // namespace berth::standalone
