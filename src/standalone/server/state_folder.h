// The folder that holds all that a server keeps:
//
//   lock        locked for as long as a server runs
//   berth.sock  the socket
//   berth.db    the store
//   reserve     see disk_reserve.h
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
// Anything added here that must persist also has to be listed in backup.cc.
#pragma once

#include <array>
#include <string>

#include "api/socket.h"
#include "base/file.h"

namespace berth::standalone {

inline constexpr std::array kRecordFiles{"/history.db", "/usage.db", "/alarms.db"};

struct StateFolder {
  std::string path;  // Absolute.
  Fd lock;
};

// Creates the folder if it is missing. Refuses one that another server holds, or that another user could write to.
Result<StateFolder> ClaimStateFolder(const std::string& path);
// Takes the lock of the folder. Fails if another server has it.
Result<Fd> LockStateFolder(const std::string& path);
// Listens on the socket of the folder, in place of any earlier server.
Result<Fd> ListenInStateFolder(const std::string& path);
// Fails if the store is empty although the folder has been used, since a server would prune the other files.
Status CheckStoreIsThere(const std::string& path);
// Checks that a server run by this user could start on the folder, which need not exist.
Status CheckStateFolder(const std::string& path);

}  // namespace berth::standalone
