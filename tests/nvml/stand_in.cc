// A stand-in for libnvidia-ml.so.1. It answers from the folder that NVML_STAND_IN names, read anew at every call:
//
//   count, init          the number of cards; the code that nvmlInit gives, if not success
//   N/name, uuid, mib, minor, cpus, numa, mig, processes
//   N/ancestors          the PCIe level to each card
//   N/links              for each NVLink, the card at its end, or -1 for a switch
//   N/lost               present once the card has fallen off the bus
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <string>
#include <vector>

#include "node/cards/nvml_api.h"

namespace berth::nvml {
namespace {

constexpr Code kUninitialized = 1;
constexpr Code kInvalidArgument = 2;
constexpr Code kNotSupported = 3;

bool initialized = false;

std::ifstream Open(const std::string& name) {
  const char* folder = std::getenv("NVML_STAND_IN");
  return std::ifstream(std::string(folder != nullptr ? folder : "") + "/" + name);
}

std::vector<int> Numbers(std::ifstream file) { return {std::istream_iterator<int>(file), {}}; }

int IndexOf(Device device) { return static_cast<int>(reinterpret_cast<std::intptr_t>(device)) - 1; }
std::ifstream Open(Device device, const char* name) { return Open(std::to_string(IndexOf(device)) + "/" + name); }

template <class T>
Code Give(Device device, const char* name, size_t position, T* out) {
  if (!initialized) return kUninitialized;
  const std::vector<int> numbers = Numbers(Open(device, name));
  if (position >= numbers.size()) return numbers.empty() ? kNotSupported : kInvalidArgument;
  *out = static_cast<T>(numbers[position]);
  return kSuccess;
}

Code GiveText(Device device, const char* name, char* out, unsigned size) {
  std::string text;
  std::getline(Open(device, name), text);
  return std::snprintf(out, size, "%s", text.c_str()) < static_cast<int>(size) ? kSuccess : kInsufficientSize;
}

Code GiveMask(Device device, const char* name, unsigned size, Mask* masks) {
  const std::vector<int> members = Numbers(Open(device, name));
  for (const unsigned member : members) {
    if (member / 64 < size) masks[member / 64] |= Mask{1} << (member % 64);
  }
  return members.empty() ? kNotSupported : kSuccess;
}

void GiveBusId(int card, PciInfo* pci) {
  std::snprintf(pci->bus_id.data(), pci->bus_id.size(), "00000000:%02X:00.0", 0xA0 + card);
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, performance-no-int-to-ptr)
extern "C" {

const char* nvmlErrorString(Code code) { return code == kGpuIsLost ? "GPU is lost" : "Driver Not Loaded"; }

Code nvmlInit_v2() {
  Code code = kSuccess;
  Open("init") >> code;
  initialized = code == kSuccess;
  return code;
}

Code nvmlDeviceGetCount_v2(unsigned* count) {
  Open("count") >> *count;
  return initialized ? kSuccess : kUninitialized;
}

Code nvmlDeviceGetHandleByIndex_v2(unsigned index, Device* device) {
  *device = reinterpret_cast<Device>(std::intptr_t{index} + 1);
  return Open(*device, "lost") ? kGpuIsLost : kSuccess;
}

Code nvmlDeviceGetName(Device device, char* name, unsigned size) { return GiveText(device, "name", name, size); }
Code nvmlDeviceGetUUID(Device device, char* uuid, unsigned size) { return GiveText(device, "uuid", uuid, size); }
Code nvmlDeviceGetMinorNumber(Device device, unsigned* minor) { return Give(device, "minor", 0, minor); }
Code nvmlDeviceGetMigMode(Device device, unsigned* current, unsigned* /*pending*/) {
  return Give(device, "mig", 0, current);
}
Code nvmlDeviceGetCpuAffinity(Device device, unsigned size, Mask* masks) {
  return GiveMask(device, "cpus", size, masks);
}
Code nvmlDeviceGetTopologyCommonAncestor(Device a, Device b, int* level) {
  return Give(a, "ancestors", IndexOf(b), level);
}

Code nvmlDeviceGetMemoryAffinity(Device device, unsigned size, Mask* masks, unsigned scope) {
  return scope == kAffinityScopeNode ? GiveMask(device, "numa", size, masks) : kNotSupported;
}

Code nvmlDeviceGetMemoryInfo(Device device, Memory* memory) {
  const Code code = Give(device, "mib", 0, &memory->total);
  memory->total <<= 20;
  return code;
}

Code nvmlDeviceGetPciInfo_v3(Device device, PciInfo* pci) {
  GiveBusId(IndexOf(device), pci);
  return kSuccess;
}

Code nvmlDeviceGetCudaComputeCapability(Device /*device*/, int* major, int* minor) {
  *major = 8;
  *minor = 0;
  return kSuccess;
}

Code nvmlDeviceGetNvLinkState(Device device, unsigned link, int* active) {
  const Code code = Give(device, "links", link, active);
  *active = code == kSuccess ? 1 : 0;
  return code;
}

Code nvmlDeviceGetNvLinkRemoteDeviceType(Device device, unsigned link, int* type) {
  const Code code = Give(device, "links", link, type);
  *type = *type < 0 ? kLinkEndsAtSwitch : 0;
  return code;
}

Code nvmlDeviceGetNvLinkRemotePciInfo_v2(Device device, unsigned link, PciInfo* pci) {
  int card = 0;
  const Code code = Give(device, "links", link, &card);
  GiveBusId(card, pci);
  return code;
}

Code nvmlDeviceGetComputeRunningProcesses_v3(Device device, unsigned* count, ProcessInfo* processes) {
  if (Open(device, "lost")) return kGpuIsLost;
  const std::vector<int> pids = Numbers(Open(device, "processes"));
  if (std::exchange(*count, pids.size()) < pids.size()) return kInsufficientSize;
  for (const unsigned pid : pids) *processes++ = {.pid = pid};
  return kSuccess;
}
}
// NOLINTEND(readability-identifier-naming, performance-no-int-to-ptr)

}  // namespace berth::nvml
