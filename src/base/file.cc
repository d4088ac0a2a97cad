#include "base/file.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <filesystem>

namespace berth::inline base {

Fd::~Fd() {
  if (number_ >= 0) close(number_);
}

Fd Duplicate(int fd) { return Fd(fcntl(fd, F_DUPFD_CLOEXEC, 0)); }

Result<Fd> OpenFile(const std::string& path, int flags, mode_t mode) {
  Fd fd(open(path.c_str(), flags | O_CLOEXEC, mode));
  if (!fd) return FailErrno("cannot open {}", path);
  return fd;
}

Result<std::string> ReadAll(int fd, std::string_view name, size_t limit) {
  std::string text;
  std::array<char, 16384> buffer;
  while (true) {
    const ssize_t size = TEMP_FAILURE_RETRY(read(fd, buffer.data(), buffer.size()));
    if (size < 0) return FailErrno("cannot read {}", name);
    if (size == 0) return text;
    text.append(buffer.data(), static_cast<size_t>(size));
    if (text.size() > limit) return Fail("{} is over the limit of {} MiB; split it", name, limit / kMebibyte);
  }
}

Result<std::string> ReadFile(const std::string& path, size_t limit) {
  const Fd fd = BERTH_TRY(OpenFile(path, O_RDONLY));
  return ReadAll(fd.get(), path, limit);
}

std::int64_t CountUnread(int fd) {
  int bytes = 0;
  return ioctl(fd, FIONREAD, &bytes) == 0 ? static_cast<unsigned>(bytes) : 0;
}

Status WriteAll(int fd, std::string_view data) {
  while (!data.empty()) {
    const ssize_t size = TEMP_FAILURE_RETRY(write(fd, data.data(), data.size()));
    if (size >= 0) {
      data.remove_prefix(static_cast<size_t>(size));
    } else if (errno == EAGAIN) {
      pollfd writable{.fd = fd, .events = POLLOUT};
      poll(&writable, 1, -1);
    } else {
      return FailErrno("cannot write");
    }
  }
  return {};
}

Status WriteFile(const std::string& path, std::string_view data, mode_t mode) {
  const Fd fd = BERTH_TRY(OpenFile(path, O_WRONLY | O_CREAT | O_TRUNC, mode));
  if (!WriteAll(fd.get(), data)) return FailErrno("cannot write {}", path);
  return {};
}

Status ReplaceFile(const std::string& path, std::string_view data, mode_t mode) {
  const std::string draft = path + ".new";
  BERTH_TRY(WriteFile(draft, data, mode));
  if (chmod(draft.c_str(), mode) != 0 || std::rename(draft.c_str(), path.c_str()) != 0)
    return FailErrno("cannot write {}", path);
  return {};
}

Status MakeFolder(const std::string& path, mode_t mode) {
  std::error_code error;
  const bool made = std::filesystem::create_directories(path, error);
  if (error) return Fail("cannot make the folder {}: {}", path, error.message());
  if (made && chmod(path.c_str(), mode) != 0) return FailErrno("cannot set the mode of {}", path);
  return {};
}

bool PathExists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

bool IsFolder(const std::string& path) {
  std::error_code error;
  return std::filesystem::is_directory(path, error);
}

bool HasEntries(const std::string& folder) {
  std::error_code error;
  return std::filesystem::directory_iterator(folder, error) != std::filesystem::directory_iterator();
}

std::optional<DiskSpace> DiskSpaceOf(int fd) {
  constexpr fsfilcnt_t kFewInodes = 32;
  struct statvfs disk{};
  if (fstatvfs(fd, &disk) != 0 || disk.f_blocks == 0) return std::nullopt;
  const auto bytes = [&](fsblkcnt_t blocks) { return static_cast<std::int64_t>(blocks * disk.f_frsize); };
  const bool has_inodes = disk.f_files == 0 || disk.f_favail >= kFewInodes;
  return DiskSpace{has_inodes ? bytes(geteuid() == 0 ? disk.f_bfree : disk.f_bavail) : 0, bytes(disk.f_blocks)};
}

Result<Strings> ListFolder(const std::string& path) {
  Strings names;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(path, error), end; !error && entry != end; entry.increment(error)) {
    names.push_back(entry->path().filename());
  }
  if (error) return Fail("cannot list {}: {}", path, error.message());
  std::sort(names.begin(), names.end());
  return names;
}

void RaiseFileLimit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = std::max(limit.rlim_cur, std::min<rlim_t>(limit.rlim_max, 65536));
  setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace berth::inline base
