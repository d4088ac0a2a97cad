#include "devices/adapters.h"

#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>

#include "base/file.h"

namespace berth::devices {
namespace {

struct PciPlace {
  Strings path;  // The device's sysfs path, from the host bridge down: "pci0000:16", "0000:16:01.0", ...
  std::string numa_node;
};

PciPlace Locate(const std::string& device) {
  std::array<char, PATH_MAX> real{};
  if (realpath(device.c_str(), real.data()) == nullptr) return {};
  Strings path = Split(real.data(), '/');
  path.erase(path.begin(),
             std::ranges::find_if(path, [](const std::string& step) { return step.starts_with("pci0"); }));
  return {std::move(path), std::string(Trim(ReadFile(device + "/numa_node").value_or("")))};
}

Link PathBetween(const PciPlace& a, const PciPlace& b) {
  constexpr std::ptrdiff_t kToFirstSwitch = 3;  // A host bridge, a root port, and the switch's upstream port.
  const std::ptrdiff_t shared = std::ranges::mismatch(a.path, b.path).in1 - a.path.begin();
  if (shared >= kToFirstSwitch)
    return std::max(std::ssize(a.path), std::ssize(b.path)) <= shared + 2 ? Link::kPcieSwitch : Link::kPcieSwitches;
  if (shared > 0) return Link::kHostBridge;
  return !a.numa_node.empty() && a.numa_node == b.numa_node ? Link::kNumaNode : Link::kSystem;
}

bool IsActive(const std::string& adapter) {
  return std::ranges::any_of(ListFolder(adapter + "/ports").value_or(Strings{}), [&](const std::string& port) {
    return Trim(ReadFile(fmt::format("{}/ports/{}/state", adapter, port)).value_or("")).ends_with("ACTIVE");
  });
}

}  // namespace

std::vector<Adapter> FindAdapters(const DriverFiles& files, const std::vector<Card>& cards) {
  constexpr size_t kSysfsIdSize = 12;  // NVML's bus id has four more zeros.
  const std::string folder = files.Reach("/sys/class/infiniband/");
  std::vector<Adapter> adapters;
  for (const std::string& name : ListFolder(folder).value_or(Strings{})) {
    if (!IsActive(folder + name)) continue;
    const PciPlace place = Locate(folder + name + "/device");
    Adapter& adapter = adapters.emplace_back(name);
    for (const Card& card : cards) {
      const std::string id = Lower(card.bus_id.substr(std::max(card.bus_id.size(), kSysfsIdSize) - kSysfsIdSize));
      adapter.links.push_back(PathBetween(place, Locate(files.Reach("/sys/bus/pci/devices/" + id))));
    }
  }
  return adapters;
}

Strings FindRdmaDeviceFiles(const DriverFiles& files) {
  const std::string folder = "/dev/infiniband/";
  Strings paths;
  for (const std::string& name : ListFolder(files.Reach(folder)).value_or(Strings{})) {
    // The other device files are for managing the fabric.
    if (name.starts_with("uverbs") || name == "rdma_cm") paths.push_back(folder + name);
  }
  return paths;
}

}  // namespace berth::devices
