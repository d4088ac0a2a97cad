// A pod's output: one file of records, each with its container and stream, in the order in which they came.
//
// The file is made of 64 KiB blocks. A record is a stream byte (1 or 2), a container byte, a 16-bit little-endian
// length and the data; it never crosses a block's end, and a zero where a record would start ends the block. So the
// oldest blocks can be punched out to bound the file while people follow it.
#pragma once

#include <sys/types.h>

#include <functional>
#include <string_view>

#include "base/file.h"

namespace berth::runtime {

inline constexpr off_t kLogBlockBytes = 65536;
inline constexpr off_t kKeptLogBytes = 256 * kMebibyte;

struct LogRecord {
  int stream = 1;  // 1 for standard output, 2 for standard error.
  int container = 0;
  std::string_view data;
};

class LogWriter {
 public:
  // Requires an empty file.
  explicit LogWriter(int fd, off_t kept_bytes = kKeptLogBytes) : fd_(fd), kept_bytes_(kept_bytes) {}

  // On a full disk, output is dropped and the job goes on.
  void Append(LogRecord record);

 private:
  int fd_;
  off_t kept_bytes_;
  off_t end_ = 0;
  off_t punched_ = 0;
};

class LogReader {
 public:
  explicit LogReader(Fd file) : file_(std::move(file)) {}

  // Calls `take` for the unread records of one block. Returns false once there is nothing more to read for now.
  bool ReadSome(const std::function<void(const LogRecord&)>& take);
  // Skips ahead to the start of the block in which the log's last `bytes` bytes begin.
  void SkipToLast(off_t bytes);
  // Whether output that had not been read yet was pruned, since the last call.
  bool TakeGap() { return std::exchange(gap_, false); }

 private:
  Fd file_;
  off_t offset_ = 0;
  bool gap_ = false;
};

}  // namespace berth::runtime
