#include "devices/nvidia/fabric_probe.h"

#include <dlfcn.h>

#include "base/background.h"
#include "base/process.h"

namespace berth::devices {
namespace {

constexpr Seconds kFirstWait(20);
constexpr Seconds kProbeTimeLimit(120);
constexpr Seconds kProbePeriod(2);

bool HasNvSwitches() { return !ListFolder("/proc/driver/nvidia-nvswitch/devices").value_or(Strings{}).empty(); }

// CUDA's other errors say nothing of the fabric.
bool AskCuda(const std::string& library) {
  const auto code = Capture({.command = {"/proc/self/exe", kFabricProbe, library}, .timeout = kProbeTimeLimit});
  return code && *code != "802";
}

}  // namespace

bool FabricProbe::IsUp() {
  if (is_up_) return true;
  const bool is_first = next_try_ == Duration(0) && !answer_.valid();
  if (is_first && !HasNvSwitches()) return is_up_ = true;
  if (!answer_.valid() && Uptime() >= next_try_)
    answer_ = StartDetached([library = cuda_library_] { return AskCuda(library); });
  if (HasResult(answer_, is_first ? Uptime() + kFirstWait : Duration(0))) {
    is_up_ = answer_.get();
    next_try_ = Uptime() + kProbePeriod;
  }
  return is_up_;
}

bool FabricProbe::is_running() const { return answer_.valid() && !HasResult(answer_); }

int FabricProbeMain(const std::string& cuda_library) {
  unsetenv("CUDA_VISIBLE_DEVICES");
  void* library = dlopen(cuda_library.c_str(), RTLD_LAZY);
  const auto init = library == nullptr ? nullptr : reinterpret_cast<int (*)(unsigned)>(dlsym(library, "cuInit"));
  if (init != nullptr) fmt::print("{}", init(0));
  return 0;
}

}  // namespace berth::devices
