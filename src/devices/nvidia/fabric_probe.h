// Checks whether the NVLink fabric is up on machines whose cards do not report it, such as an HGX A100. There, cuInit()
// fails with error 802 until the fabric manager is ready. A process cannot release the cards after cuInit(), so a child
// process makes the call.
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
  // Whether the probe's child process is running, and so has the driver open.
  [[nodiscard]] bool is_running() const;

 private:
  std::string cuda_library_;
  std::future<bool> answer_;
  Duration next_try_{};
  bool is_up_ = false;
};

// `berth fabric-probe LIBRARY` is the child process. It prints cuInit()'s return code, or nothing if it cannot call it.
inline constexpr const char* kFabricProbe = "fabric-probe";
int FabricProbeMain(const std::string& cuda_library);

}  // namespace berth::devices
