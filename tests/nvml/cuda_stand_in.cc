// A stand-in for libcuda.so.1, over the state of the stand-in NVML. It counts devices as CUDA does, has NVML list its
// contexts, and knows by name the two kernels of `berth doctor --gpu` and tests/gpu.
#include <algorithm>
#include <thread>

#include "state.h"

namespace berth::devices::nvml {
namespace {

constexpr int kInvalidValue = 1;
constexpr int kOutOfMemory = 2;
constexpr int kNoDevice = 100;
constexpr int kInvalidContext = 201;
constexpr int kSystemNotReady = 802;
constexpr std::int64_t kContextMebibytes = 500;

std::vector<Device> devices;
Device current = nullptr;
std::int64_t mebibytes = 0;

void Publish(std::int64_t computed_at) {
  const std::string path = PathOf(current, "contexts") + "/" + std::to_string(getpid());
  const std::string draft = PathOf(current, "contexts") + "/../drafts/" + std::to_string(getpid());
  std::ofstream(draft) << kContextMebibytes + mebibytes << " " << InstanceOf(current) << " " << computed_at;
  std::filesystem::rename(draft, path);
}

// Unless it is told otherwise, CUDA puts the fastest first. Here that is the last.
std::vector<Device> AllDevices() {
  std::vector<int> cards = VisibleCards();
  std::ranges::sort(cards, {}, BusOf);
  const char* order = std::getenv("CUDA_DEVICE_ORDER");
  if (order == nullptr || std::string(order) != "PCI_BUS_ID") std::ranges::reverse(cards);
  std::vector<Device> all;
  for (const int card : cards) {
    auto* const whole = HandleOf<Device>(card);
    if (Has(whole, "lost")) continue;
    if (!IsOn(whole)) all.push_back(whole);
    for (const Row& instance : Rows(PathOf(whole, "instances"))) all.push_back(HandleOf<Device>(card, instance[0]));
  }
  return all;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

int cuInit(unsigned /*flags*/) {
  const std::vector<Device> all = AllDevices();
  if (std::ranges::any_of(all, AwaitsFabric)) return kSystemNotReady;
  const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
  devices = visible == nullptr ? all : std::vector<Device>{};
  std::istringstream list(visible == nullptr ? "" : visible);
  for (std::string name; std::getline(list, name, ',');) {
    size_t index = 0;
    while (index < all.size() && name != std::to_string(index) && name != UuidOf(all[index])) ++index;
    if (index == all.size()) break;
    devices.push_back(all[index]);
  }
  return devices.empty() ? kNoDevice : 0;
}

int cuGetErrorString(int code, const char** text) {
  *text = code == kSystemNotReady ? "system not yet initialized"
          : code == kNoDevice     ? "no CUDA-capable device is detected"
                                  : "failure";
  return 0;
}

int cuDeviceGetCount(int* count) {
  *count = static_cast<int>(devices.size());
  return 0;
}

int cuDeviceGet(int* device, int ordinal) { return (*device = ordinal) < std::ssize(devices) ? 0 : kInvalidValue; }

int cuDeviceGetUuid_v2(unsigned char* bytes, int device) {
  std::string digits = UuidOf(devices.at(device)).substr(4);
  std::erase(digits, '-');
  for (size_t i = 0; i < 16; ++i) bytes[i] = std::stoi(digits.substr(2 * i, 2), nullptr, 16);
  return 0;
}

int cuDevicePrimaryCtxRetain(void** context, int device) {
  *context = devices.at(device);
  return 0;
}

int cuCtxSetCurrent(void* context) {
  current = static_cast<Device>(context);
  Publish(0);
  return 0;
}

int cuCtxSynchronize() { return current == nullptr ? kInvalidContext : 0; }

int cuModuleLoadData(void** module, const void* text) {
  *module = const_cast<void*>(text);
  return current == nullptr ? kInvalidContext : 0;
}

int cuModuleGetFunction(void** function, void* module, const char* name) {
  const std::string entry = std::string(".entry ") + name + "(";
  *function = std::strstr(static_cast<char*>(module), entry.c_str());
  return *function == nullptr ? kInvalidValue : 0;
}

// Only the start of an allocation has memory behind it.
int cuMemAlloc_v2(std::uint64_t* address, size_t size) {
  static std::array<std::uint32_t, 1024> memory{};
  if (current == nullptr) return kInvalidContext;
  if (Has(current, "mib") && mebibytes + static_cast<std::int64_t>(size >> 20) > Numbers(current, "mib").at(0))
    return kOutOfMemory;
  mebibytes += static_cast<std::int64_t>(size >> 20);
  *address = reinterpret_cast<std::uintptr_t>(memory.data());
  Publish(0);
  return 0;
}

int cuLaunchKernel(void* function, unsigned /*blocks*/, unsigned /*blocks_y*/, unsigned /*blocks_z*/, unsigned threads,
                   unsigned /*threads_y*/, unsigned /*threads_z*/, unsigned /*shared*/, void* /*stream*/,
                   void** parameters, void** /*extra*/) {
  if (std::string_view(static_cast<char*>(function)).starts_with(".entry spin(")) {
    Publish(Milliseconds());
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    return 0;
  }
  auto* out = *static_cast<std::uint32_t**>(parameters[0]);
  for (unsigned thread = 0; thread < threads; ++thread)
    out[thread] = thread * thread + (Has(current, "miscomputes") ? 1 : 0);
  return 0;
}

int cuMemcpyDtoH_v2(void* to, std::uint64_t from, size_t size) {
  std::memcpy(to, reinterpret_cast<void*>(from), size);  // NOLINT(performance-no-int-to-ptr)
  return 0;
}
}
// NOLINTEND(readability-identifier-naming)

}  // namespace berth::devices::nvml
