#include "runtime/pod_log.h"

#include <fcntl.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>

namespace berth::runtime {
namespace {

constexpr off_t kHeaderBytes = 4;

off_t BlockStart(off_t offset) { return offset / kLogBlockBytes * kLogBlockBytes; }
off_t RoomInBlock(off_t offset) { return kLogBlockBytes - offset % kLogBlockBytes; }

// Whether free disk space is down to the reserve that is kept for the store and other jobs.
bool IsDiskLow(int fd) {
  constexpr std::uint64_t kReserve = 256 * kMebibyte;
  struct statvfs disk{};
  return fstatvfs(fd, &disk) == 0 &&
         disk.f_bavail * disk.f_frsize < std::min(kReserve, disk.f_blocks * disk.f_frsize / 4);
}

}  // namespace

void LogWriter::Append(LogRecord record) {
  const off_t block = BlockStart(end_);
  while (!record.data.empty()) {
    if (RoomInBlock(end_) <= kHeaderBytes) end_ += RoomInBlock(end_);
    const std::string_view part = record.data.substr(0, RoomInBlock(end_) - kHeaderBytes);
    std::string bytes{static_cast<char>(record.stream), static_cast<char>(record.container),
                      static_cast<char>(part.size() & 0xff), static_cast<char>(part.size() >> 8)};
    bytes += part;
    if (pwrite(fd_, bytes.data(), bytes.size(), end_) != std::ssize(bytes)) {
      if (ftruncate(fd_, end_) != 0) end_ += RoomInBlock(end_);  // No record may follow a partly written one.
      return;
    }
    end_ += std::ssize(bytes);
    record.data.remove_prefix(part.size());
  }
  // While disk space is low, the log does not grow: old blocks are freed as new ones are written.
  const bool is_held = BlockStart(end_) != block && IsDiskLow(fd_);
  const off_t kept = is_held ? std::min(kept_bytes_, std::max<off_t>(block - punched_, kMebibyte)) : kept_bytes_;
  if (const off_t old = BlockStart(end_ - kept); old > punched_) {
    fallocate(fd_, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, punched_, old - punched_);
    punched_ = old;
  }
}

void LogReader::SkipToLast(off_t bytes) {
  offset_ = std::max(offset_, BlockStart(lseek(file_.get(), 0, SEEK_END) - bytes));
}

bool LogReader::ReadSome(const std::function<void(const LogRecord&)>& take) {
  if (const off_t data = lseek(file_.get(), offset_, SEEK_DATA); BlockStart(data) > offset_) {
    offset_ = BlockStart(data);
    gap_ = true;
  }
  const off_t room = RoomInBlock(offset_);
  std::string block(room, '\0');
  block.resize(std::max<ssize_t>(pread(file_.get(), block.data(), block.size(), offset_), 0));
  std::string_view rest = block;
  while (rest.size() >= kHeaderBytes && rest[0] != 0) {
    const auto byte = [&](size_t at) { return static_cast<unsigned char>(rest[at]); };
    const size_t length = byte(2) | static_cast<size_t>(byte(3)) << 8;
    if (rest.size() < kHeaderBytes + length) break;
    take({byte(0), byte(1), rest.substr(kHeaderBytes, length)});
    rest.remove_prefix(kHeaderBytes + length);
  }
  const bool block_is_full = std::ssize(block) == room;
  offset_ += block_is_full ? room : std::ssize(block) - std::ssize(rest);
  return block_is_full;
}

}  // namespace berth::runtime
