#include "runtime/pod_log.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

namespace berth::runtime {
namespace {

constexpr off_t kHeaderBytes = 4;

off_t BlockStart(off_t offset) { return offset / kLogBlockBytes * kLogBlockBytes; }
off_t RoomInBlock(off_t offset) { return kLogBlockBytes - offset % kLogBlockBytes; }

// Whether free disk space is down to what is left for the store and other jobs.
bool IsDiskLow(int fd) {
  constexpr std::int64_t kLeft = 256 * kMebibyte;
  const auto disk = DiskSpaceOf(fd);
  return disk && disk->free < std::min(kLeft, disk->size / 4);
}

// A lock of the open file description. A `length` of 0 reaches beyond the file's end.
struct flock Lock(int fd, int command, std::int16_t type, off_t start, off_t length) {
  struct flock range{.l_type = type, .l_whence = SEEK_SET, .l_start = start, .l_len = length};
  if (fcntl(fd, command, &range) != 0) range.l_type = F_UNLCK;
  return range;
}

}  // namespace

bool LogWriter::Write(LogRecord& record) {
  const off_t block = BlockStart(end_);
  while (!record.data.empty()) {
    const off_t least = kHeaderBytes + (record.stream == kLossStream ? std::ssize(record.data) : 1);
    if (RoomInBlock(end_) < least) end_ += RoomInBlock(end_);
    const std::string_view part = record.data.substr(0, RoomInBlock(end_) - kHeaderBytes);
    std::string bytes{static_cast<char>(record.stream), static_cast<char>(record.container),
                      static_cast<char>(part.size() & 0xff), static_cast<char>(part.size() >> 8)};
    bytes += part;
    if (pwrite(fd_, bytes.data(), bytes.size(), end_) != std::ssize(bytes)) {
      if (ftruncate(fd_, end_) != 0) end_ += RoomInBlock(end_);  // No record may follow a partly written one.
      return false;
    }
    end_ += std::ssize(bytes);
    record.data.remove_prefix(part.size());
  }
  // While disk space is low, the log does not grow: old blocks are freed as new ones are written.
  const bool is_held = BlockStart(end_) != block && IsDiskLow(fd_);
  const off_t kept = is_held ? std::min(kept_bytes_, std::max<off_t>(block - due_, kMebibyte)) : kept_bytes_;
  due_ = std::max(due_, BlockStart(end_ - kept));
  IsHeldUp();
  return true;
}

bool LogWriter::IsHeldUp() {
  if (due_ == punched_) return false;
  const struct flock reader = Lock(fd_, F_OFD_GETLK, F_WRLCK, punched_, due_ - punched_);
  const off_t until = reader.l_type == F_UNLCK ? due_ : std::max(punched_, BlockStart(reader.l_start));
  if (until > punched_) fallocate(fd_, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, punched_, until - punched_);
  punched_ = until;
  return punched_ < due_;
}

void LogWriter::Append(LogRecord record) {
  if (!has_backlog() && Write(record)) return;
  const size_t bytes = sizeof(Unwritten) + record.data.size();
  if (lost_bytes_ > 0 || backlog_bytes_ + bytes > kMaxBacklogBytes) {
    lost_bytes_ += std::ssize(record.data);
    return;
  }
  backlog_.push_back({record.stream, record.container, std::string(record.data)});
  backlog_bytes_ += bytes;
}

void LogWriter::WriteBacklog() {
  for (; !backlog_.empty(); backlog_.pop_front()) {
    Unwritten& oldest = backlog_.front();
    LogRecord rest{oldest.stream, oldest.container, oldest.data};
    if (Write(rest)) continue;
    oldest.data.erase(0, oldest.data.size() - rest.data.size());
    return;
  }
  backlog_bytes_ = 0;
  const std::string lost = std::to_string(lost_bytes_);
  if (LogRecord loss{kLossStream, 0, lost}; lost_bytes_ > 0 && Write(loss)) lost_bytes_ = 0;
}

void LogWriter::Flush() {
  if (!has_backlog()) return;
  // The little room that the server frees for its store on a full disk is left to it.
  if (const auto disk = DiskSpaceOf(fd_); !disk || disk->free >= 3 * disk->margin()) WriteBacklog();
}

std::int64_t LogWriter::Close() {
  WriteBacklog();
  for (const Unwritten& record : std::exchange(backlog_, {})) lost_bytes_ += std::ssize(record.data);
  return std::exchange(lost_bytes_, 0);
}

void LogReader::Pin() {
  pinned_ = true;
  Lock(file_.get(), F_OFD_SETLK, F_RDLCK, offset_, 0);
}

size_t LogReader::CountUnreadBlocks() const {
  return std::max<off_t>(lseek(file_.get(), 0, SEEK_END) - offset_, 0) / kLogBlockBytes + 3;
}

void LogReader::SkipToLast(off_t bytes) {
  offset_ = std::max(offset_, BlockStart(lseek(file_.get(), 0, SEEK_END) - bytes));
}

bool LogReader::ReadSome(const std::function<void(const LogRecord&)>& take) {
  const off_t room = RoomInBlock(offset_);
  std::string block(room, '\0');
  block.resize(std::max<ssize_t>(pread(file_.get(), block.data(), block.size(), offset_), 0));
  // A hole is looked for after the read, since the block may have been punched out during it.
  if (const off_t data = BlockStart(lseek(file_.get(), BlockStart(offset_), SEEK_DATA)); data > offset_) {
    offset_ = data;
    gap_ = true;
    return true;
  }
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
  if (pinned_ && block_is_full) Lock(file_.get(), F_OFD_SETLK, F_UNLCK, 0, offset_);
  return block_is_full;
}

std::string DescribeLoss(std::string_view bytes) {
  return fmt::format("{} bytes of output are lost here, since the disk was full", bytes);
}

}  // namespace berth::runtime
