#include "standalone/server/disk_reserve.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

namespace berth::standalone {
namespace {

std::int64_t ReserveFor(const DiskSpace& disk) { return std::min<std::int64_t>(32 * kMebibyte, disk.size / 8); }

bool IsTooFull(const DiskSpace& disk, std::int64_t held) {
  const std::int64_t lacking = ReserveFor(disk) - held;
  return disk.free < (lacking > 0 ? lacking + 2 * disk.margin() : disk.margin());
}

}  // namespace

DiskReserve::DiskReserve(const std::string& state_folder)
    : path_(state_folder + "/reserve"), folder_(open(state_folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)) {}

std::int64_t DiskReserve::held() const {
  struct stat file{};
  return stat(path_.c_str(), &file) == 0 ? file.st_size : 0;
}

bool DiskReserve::LacksRoom() const {
  const auto disk = DiskSpaceOf(folder_.get());
  return disk && IsTooFull(*disk, held());
}

bool DiskReserve::IsDiskFull() {
  const auto disk = DiskSpaceOf(folder_.get());
  if (!disk) return false;
  const std::int64_t before = held();
  if (IsTooFull(*disk, before)) return true;
  if (before >= ReserveFor(*disk)) return false;
  const auto file = OpenFile(path_, O_WRONLY | O_CREAT);
  if (file && posix_fallocate(file->get(), 0, ReserveFor(*disk)) == 0) is_drawn_on_ = false;
  return is_drawn_on_;  // The disk can have room while the user's quota has none.
}

bool DiskReserve::Release(int retry) {
  const std::int64_t before = held();
  const std::int64_t margin = DiskSpaceOf(folder_.get()).value_or(DiskSpace{}).margin();
  const std::int64_t part = std::max<std::int64_t>(margin, 1) << std::min(retry, 30);
  is_drawn_on_ = true;
  return before > 0 && truncate(path_.c_str(), std::max<std::int64_t>(before - part, 0)) == 0;
}

void DiskReserve::MakeRoom() {
  if (const auto disk = DiskSpaceOf(folder_.get()); disk && disk->free < disk->margin() / 2) Release(0);
}

}  // namespace berth::standalone
