#include "cli/cuda_check.h"

#include <dlfcn.h>

#include <array>

#include "base/process.h"
#include "cli/command.h"
#include "devices/grant.h"
#include "devices/nvidia/driver_files.h"
#include "devices/nvidia/nvml_api.h"

namespace berth::cli {
namespace {

constexpr unsigned kThreads = 32;
constexpr const char* kKernel =
#include "square.ptx.inc"
    ;

// Calls a CUDA driver function by name. The arguments must have exactly the types that cuda.h declares.
template <class... Args>
Status CallCuda(const char* name, Args... args) {
  static void* const kLibrary = dlopen(devices::kCudaLibrary, RTLD_LAZY);
  if (kLibrary == nullptr) return Fail("the driver's libcuda.so.1 cannot be loaded; install the whole driver");
  const auto function = reinterpret_cast<int (*)(Args...)>(dlsym(kLibrary, name));
  if (function == nullptr) return Fail("the driver has no {}; install version 470 or later", name);
  const int code = function(args...);
  if (code == 0) return {};
  const char* meaning = "unknown";
  const auto describe = reinterpret_cast<int (*)(int, const char**)>(dlsym(kLibrary, "cuGetErrorString"));
  if (describe == nullptr || describe(code, &meaning) != 0) meaning = "unknown";
  return Fail("{} gives CUDA error {} ({}){}", name, code, meaning,
              code == 802 ? "; see whether nvidia-fabricmanager runs" : "");
}

Status Compute(int device) {
  void* context = nullptr;
  void* module = nullptr;
  void* function = nullptr;
  std::uint64_t memory = 0;
  std::array<std::uint32_t, kThreads> squares{};
  std::array<void*, 1> parameters{&memory};
  BERTH_TRY(CallCuda("cuDevicePrimaryCtxRetain", &context, device));
  BERTH_TRY(CallCuda("cuCtxSetCurrent", context));
  BERTH_TRY(CallCuda("cuModuleLoadData", &module, static_cast<const void*>(kKernel)));
  BERTH_TRY(CallCuda("cuModuleGetFunction", &function, module, "square"));
  BERTH_TRY(CallCuda("cuMemAlloc_v2", &memory, sizeof squares));
  BERTH_TRY(CallCuda("cuLaunchKernel", function, 1U, 1U, 1U, kThreads, 1U, 1U, 0U, static_cast<void*>(nullptr),
                     parameters.data(), static_cast<void**>(nullptr)));
  BERTH_TRY(CallCuda("cuMemcpyDtoH_v2", static_cast<void*>(squares.data()), memory, sizeof squares));
  for (unsigned i = 0; i < kThreads; ++i) {
    if (squares[i] != i * i) return Fail("the card computes {} for {} x {}", squares[i], i, i);
  }
  return {};
}

// The UUID of the device at this NVML index, looked up as a job launcher would.
Result<std::string> UuidByNvml(unsigned index) {
  const devices::nvml::Functions api = BERTH_TRY(devices::nvml::Load(devices::nvml::kLibrary));
  devices::nvml::Device device = nullptr;
  std::array<char, devices::nvml::kTextSize> uuid{};
  devices::nvml::Code code = api.init();
  if (code == devices::nvml::kSuccess) code = api.handle(index, &device);
  if (code == devices::nvml::kSuccess) code = api.uuid(device, uuid.data(), uuid.size());
  api.shutdown();
  if (code != devices::nvml::kSuccess) return Fail("NVML has no device {} for it: {}", index, api.Describe(code));
  return uuid.data();
}

Result<std::string> Check() {
  const std::string given = EnvironmentOr(devices::kGpuUuidsVariable, "");
  const std::string visible = EnvironmentOr("CUDA_VISIBLE_DEVICES", "");
  int count = 0;
  int device = 0;
  std::array<unsigned char, 16> bytes{};
  BERTH_TRY(CallCuda("cuInit", 0U));
  BERTH_TRY(CallCuda("cuDeviceGetCount", &count));
  if (count != 1) return Fail("CUDA finds {} in place of one", Count(count, "device"));
  BERTH_TRY(CallCuda("cuDeviceGet", &device, 0));
  BERTH_TRY(CallCuda("cuDeviceGetUuid_v2", bytes.data(), device));
  std::array<std::uint64_t, 2> halves{};
  for (size_t i = 0; i < bytes.size(); ++i) halves[i / 8] = halves[i / 8] << 8U | bytes[i];
  if (const std::string uuid = FormatUuid(halves[0], halves[1]); !given.ends_with(uuid))
    return Fail("it was given {}, and CUDA finds {}", given, uuid);
  if (const auto number = ParseInt(visible)) {
    const std::string uuid = BERTH_TRY(UuidByNvml(*number));
    if (uuid != given) return Fail("it was given {}, and NVML's device {} is {}", given, *number, uuid);
  }
  BERTH_TRY(Compute(device));
  return fmt::format("computes rightly, with CUDA_VISIBLE_DEVICES={}", visible);
}

}  // namespace

int CudaCheckMain() {
  const Result<std::string> seen = Check();
  Print((seen ? *seen : seen.error().message) + "\n");
  return seen ? kDone : kRefused;
}

}  // namespace berth::cli
