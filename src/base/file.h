// Files and descriptors.
#pragma once

#include <sys/types.h>

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "base/result.h"
#include "base/text.h"

namespace berth::inline base {

// Owns a file descriptor.
class Fd {
 public:
  Fd() = default;
  explicit Fd(int number) : number_(number) {}
  Fd(Fd&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Fd& operator=(Fd&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Fd();

  [[nodiscard]] int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }

 private:
  int number_ = -1;
};

Fd Duplicate(int fd);

inline constexpr size_t kMebibyte = size_t{1} << 20;

// Adds O_CLOEXEC to `flags`.
Result<Fd> OpenFile(const std::string& path, int flags, mode_t mode = 0600);

// Reads to the end, and fails as soon as there are more than `limit` bytes. `name` is for messages.
Result<std::string> ReadAll(int fd, std::string_view name, size_t limit);
Result<std::string> ReadFile(const std::string& path, size_t limit = 16 * kMebibyte);

// The bytes that can be read from a pipe, a socket or a file without waiting.
std::int64_t CountUnread(int fd);

Status WriteAll(int fd, std::string_view data);
Status WriteFile(const std::string& path, std::string_view data, mode_t mode = 0644);

// Replaces a file atomically: a reader sees the old content or the new, never a partial write.
Status ReplaceFile(const std::string& path, std::string_view data, mode_t mode = 0644);

// Makes the folder and its parents. `mode` applies to the folder itself, if it is new.
Status MakeFolder(const std::string& path, mode_t mode);
// Whether the path exists. Also false if a parent folder lacks search permission.
bool PathExists(const std::string& path);
bool IsFolder(const std::string& path);
// Whether the folder has any entry. False if it is missing.
bool HasEntries(const std::string& folder);
// The names in a folder, sorted.
Result<Strings> ListFolder(const std::string& path);

// The room on a file system, in bytes.
struct DiskSpace {
  std::int64_t free = 0;  // What this user may still write; 0 if hardly an inode is left.
  std::int64_t size = 0;

  // 1 MiB, or less on a tiny disk. With less than this free, the disk counts as full.
  [[nodiscard]] std::int64_t margin() const { return std::min<std::int64_t>(kMebibyte, size / 32); }
};
// Nothing if the file system does not say.
std::optional<DiskSpace> DiskSpaceOf(int fd);

// Lets this process have up to 65,536 descriptors, as far as its hard limit allows.
void RaiseFileLimit();

}  // namespace berth::inline base
