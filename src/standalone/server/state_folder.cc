#include "standalone/server/state_folder.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <climits>

#include "base/channel.h"
#include "base/process.h"
#include "store/sqlite_store.h"

namespace berth::standalone {
namespace {

Status CheckOwner(const std::string& path) {
  struct stat folder{};
  if (stat(path.c_str(), &folder) != 0) return FailErrno("cannot use {}", path);
  if (!S_ISDIR(folder.st_mode)) return Fail("{} is not a folder; name one with --state", path);
  if (folder.st_uid != geteuid())
    return Fail("{} belongs to {}; use a state folder of your own", path, AccountOf(folder.st_uid).name);
  const mode_t others = geteuid() == 0 ? S_IWGRP | S_IWOTH : S_IWOTH;
  if ((folder.st_mode & others) != 0)
    return Fail("others can write to {0}; use a folder inside it, or `chmod go-w {0}`", path);
  return {};
}

}  // namespace

Result<Fd> LockStateFolder(const std::string& path) {
  const std::string lock_path = path + "/lock";
  Fd lock = BERTH_TRY(OpenFile(lock_path, O_RDWR | O_CREAT));
  // A record lock, unlike flock(), is not shared with a child that is between fork and exec when the server dies.
  struct flock whole{.l_type = F_WRLCK, .l_whence = SEEK_SET};
  if (fcntl(lock.get(), F_SETLK, &whole) == 0) return lock;
  if (errno != EAGAIN && errno != EACCES) return FailErrno("cannot lock {}", lock_path);
  fcntl(lock.get(), F_GETLK, &whole);
  return Fail("a berth server (pid {}) is using {}; stop it, or name another folder with --state", whole.l_pid, path);
}

Result<Fd> ListenInStateFolder(const std::string& path) {
  return ListenAt(path, kSocketName, geteuid() == 0 ? 0666 : 0600);
}

Result<StateFolder> ClaimStateFolder(const std::string& path) {
  // A root server's folder is open to all users, so that they can reach the socket. Its other files are private.
  BERTH_TRY(MakeFolder(path, geteuid() == 0 ? 0755 : 0700));
  std::array<char, PATH_MAX> absolute{};
  BERTH_TRY(CheckOwner(path));
  if (realpath(path.c_str(), absolute.data()) == nullptr) return FailErrno("cannot use {}", path);

  StateFolder state{absolute.data()};
  // A server whose lock was just removed still answers.
  if (!PathExists(state.path + "/lock") && ConnectTo(state.path, kSocketName))
    return Fail("a berth server is using {}; stop it, or name another folder with --state", path);
  state.lock = BERTH_TRY(LockStateFolder(state.path));
  BERTH_TRY(MakeFolder(state.path + "/pods", 0700));
  BERTH_TRY(MakeFolder(state.path + "/checkpoints", 0711));
  return state;
}

Status CheckStoreIsThere(const std::string& path) {
  if (!store::IsBlankStore(path + kStoreFile)) return {};
  struct stat log{};
  bool was_used = stat((path + kStoreFile + "-wal").c_str(), &log) == 0 && log.st_size > 0;
  for (const char* name : {"/pods", "/checkpoints", "/artifacts"}) {
    for (const std::string& entry : ListFolder(path + name).value_or(Strings{})) was_used |= !entry.starts_with('.');
  }
  if (!was_used) return {};
  return Fail(
      "{}{} is missing or empty, but a server has used that folder; bring back a backup with `berth restore`, or move "
      "the folder away to start anew",
      path, kStoreFile);
}

Status CheckStateFolder(const std::string& path) {
  if (access(path.c_str(), F_OK) != 0 && errno == ENOENT) return {};
  BERTH_TRY(CheckOwner(path));
  BERTH_TRY(CheckStoreIsThere(path));
  if (!store::IsBlankStore(path + kStoreFile)) BERTH_TRY(store::OpenSqliteStore(path + kStoreFile, SystemClock()));
  return {};
}

}  // namespace berth::standalone
