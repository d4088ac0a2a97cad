#include "standalone/server/disk_reserve.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

namespace berth::standalone {
namespace {

constexpr std::int64_t kReserveBytes = 32 * kMebibyte;

}  // namespace

DiskReserve::DiskReserve(const std::string& state_folder)
    : path_(state_folder + "/reserve"), folder_(open(state_folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)) {}

std::int64_t DiskReserve::held() const {
  struct stat file{};
  return stat(path_.c_str(), &file) == 0 ? file.st_size : 0;
}

bool DiskReserve::IsDiskFull() {
  const auto disk = DiskSpaceOf(folder_.get());
  if (!disk) return false;
  const std::int64_t wanted = std::min(kReserveBytes, disk->size / 8);
  const std::int64_t before = held();
  if (before >= wanted) return disk->free < disk->margin();
  if (disk->free < wanted - before + 2 * disk->margin()) return true;
  const auto file = OpenFile(path_, O_WRONLY | O_CREAT);
  if (file && posix_fallocate(file->get(), 0, wanted) == 0) is_drawn_on_ = false;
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
