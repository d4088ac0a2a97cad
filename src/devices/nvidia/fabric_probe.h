// Whether the NVLink fabric is up on a machine whose cards do not report that, such as an HGX A100. Only CUDA knows
// there: cuInit() fails with error 802 until the fabric manager is ready. CUDA cannot let go of the cards again, so a
// child process asks.
#pragma once

#include <future>
#include <string>

#include "base/clock.h"

namespace berth::devices {

class FabricProbe {
 public:
  explicit FabricProbe(std::string cuda_library) : cuda_library_(std::move(cuda_library)) {}

  // True on a machine without NVSwitches. The first call waits for CUDA's answer, and later ones do not. Once it is
  // true, it stays so.
  bool IsUp();
  // Whether the child has the driver open.
  [[nodiscard]] bool is_running() const;

 private:
  std::string cuda_library_;
  std::future<bool> answer_;
  Duration next_try_{};
  bool is_up_ = false;
};

// `berth fabric-probe LIBRARY` is that child. It prints the code of cuInit(), or nothing if it cannot call it.
inline constexpr const char* kFabricProbe = "fabric-probe";
int FabricProbeMain(const std::string& cuda_library);

}  // namespace berth::devices
