#include "standalone/server/state_watch.h"

#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/clock.h"
#include "base/log.h"

namespace berth::standalone {
namespace {

constexpr const char* kLockName = "/lock";
constexpr const char* kSocketFile = "/berth.sock";
constexpr const char* kStoreLog = "/berth.db-wal";

ino_t InodeOf(const std::string& path) {
  struct stat file{};
  return stat(path.c_str(), &file) == 0 ? file.st_ino : 0;
}

}  // namespace

StateWatch::StateWatch(StateFolder& state, store::Store& store, Fd listener)
    : state_(state), store_(store), listener_(std::move(listener)), events_(inotify_init1(IN_NONBLOCK | IN_CLOEXEC)) {
  inotify_add_watch(events_.get(), state_.path.c_str(), IN_DELETE | IN_MOVE);
  for (const char* name : {kLockName, kSocketFile, kStoreFile, kStoreLog}) Remember(name);
  for (const char* name : kRecordFiles) Remember(name);
}

bool StateWatch::HasChanged(const std::string& name) const { return InodeOf(state_.path + name) != inodes_.at(name); }

void StateWatch::Remember(const std::string& name) { inodes_[name] = InodeOf(state_.path + name); }

Status StateWatch::WriteBackStore() {
  const std::string path = state_.path + kStoreFile;
  if (HasChanged(kStoreFile) && PathExists(path)) {
    const std::string aside = fmt::format("{}.replaced-{}", path, FormatTime(SystemClock().Now()));
    if (std::rename(path.c_str(), aside.c_str()) != 0) return FailErrno("cannot move {}", path);
    LogWarning(fmt::format("the file that was put in its place is now {}; use `berth restore` with the server stopped",
                           aside));
  }
  BERTH_TRY(store_.WriteBack());
  for (const char* name : {kStoreFile, kStoreLog}) Remember(name);
  return {};
}

Status StateWatch::Check() {
  for (std::array<char, 4096> events; read(events_.get(), events.data(), events.size()) > 0;) {
  }
  if (std::ranges::none_of(inodes_, [&](const auto& file) { return HasChanged(file.first); })) return {};
  if (fault_.empty()) usleep(100'000);  // Lets an `rm -r` of the whole folder finish.
  if (!IsFolder(state_.path)) return Fail("{} has been removed, so the server stops; its jobs run on", state_.path);
  if (HasChanged(kLockName)) {
    state_.lock = BERTH_TRY(LockStateFolder(state_.path));
    Remember(kLockName);
    LogWarning(fmt::format("{}{} was removed, and is put back", state_.path, kLockName));
  }
  if (HasChanged(kSocketFile)) {
    listener_ = BERTH_TRY(ListenInStateFolder(state_.path));
    Remember(kSocketFile);
    LogWarning(fmt::format("{}{} was removed, and is put back", state_.path, kSocketFile));
  }
  for (const char* name : kRecordFiles) {
    if (!HasChanged(name)) continue;
    Remember(name);
    LogWarning(fmt::format("{}{} was removed, and starts empty when the server next does", state_.path, name));
  }
  if (!HasChanged(kStoreFile) && !HasChanged(kStoreLog)) return {};
  const Status written = WriteBackStore();
  const std::string news = fmt::format("{}{} was removed, and {}", state_.path, kStoreFile,
                                       written ? "is put back" : "cannot be put back: " + written.error().message);
  if (news != fault_) LogWarning(news);
  fault_ = written ? "" : news;
  return {};
}

}  // namespace berth::standalone
