// The folder that holds all that a server keeps:
//
//   lock        locked for as long as a server runs
//   berth.sock  the socket
//   berth.db    the store
//   history.db  the jobs that have ended
//   usage.db, alarms.db  see history/
//   pods/       logs and journals
//   checkpoints/  a folder for each job
//   workspaces/, notebooks/  see control/local/notebook_folders.h
//   artifacts/  see control/local/local_pipelines.h
//   host-key    a secret of the dashboard's
//   values.yaml.good  the last values that had no mistake
//   mps/        the folders of the MPS daemons
//   bin/        the simulated nvidia-smi and nvidia-cuda-mps-control
//
// What is added here and must last belongs in backup.cc too.
#pragma once

#include <string>

#include "base/file.h"

namespace berth {

inline constexpr const char* kSocketName = "berth.sock";
inline constexpr const char* kStoreFile = "/berth.db";
inline constexpr const char* kSimulatedToolsFolder = "/bin";
inline constexpr const char* kRootStateFolder = "/var/lib/berth";
// Of one request, which for `apply` holds all its files.
inline constexpr size_t kMaxRequestBytes = 96 * kMebibyte;

// A simulation has a folder of its own, so that its queues never govern real cards.
std::string DefaultStateFolder(bool simulated);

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

}  // namespace berth
