#include "devices/nvidia/device_files.h"

#include <sys/stat.h>
#include <sys/sysmacros.h>

namespace berth::devices {
namespace {

// The lines of a file that have two words.
std::vector<Strings> ReadPairs(const std::string& path) {
  std::vector<Strings> pairs;
  for (const std::string& line : Split(ReadFile(path).value_or(""), '\n')) {
    if (Strings words = Words(line); words.size() == 2) pairs.push_back(std::move(words));
  }
  return pairs;
}

}  // namespace

dev_t DeviceOfCard(int minor) {
  constexpr unsigned kNvidiaMajor = 195;  // A fallback, since the device file is created only on first use.
  struct stat file{};
  const bool exists = stat(fmt::format("/dev/nvidia{}", minor).c_str(), &file) == 0 && S_ISCHR(file.st_mode);
  return exists ? file.st_rdev : makedev(kNvidiaMajor, minor);
}

std::string MigCapability::path() const { return fmt::format("/dev/nvidia-caps/nvidia-cap{}", minor(device)); }

bool MigCapability::IsOfCard(int minor) const { return name.starts_with(fmt::format("gpu{}/", minor)); }

bool MigCapability::IsOfInstance(int minor, unsigned gpu_instance, unsigned compute_instance) const {
  const std::string stem = fmt::format("gpu{}/gi{}/", minor, gpu_instance);
  return name == stem + "access" || name == fmt::format("{}ci{}/access", stem, compute_instance);
}

std::vector<MigCapability> ReadMigCapabilities(const DriverFiles& files) {
  std::vector<MigCapability> capabilities;
  for (const Strings& driver : ReadPairs(files.Reach("/proc/devices"))) {
    if (driver[1] != "nvidia-caps") continue;
    for (const Strings& entry : ReadPairs(files.Reach("/proc/driver/nvidia-caps/mig-minors")))
      capabilities.push_back({entry[0], makedev(ParseInt(driver[0]).value_or(0), ParseInt(entry[1]).value_or(0))});
  }
  return capabilities;
}

}  // namespace berth::devices
