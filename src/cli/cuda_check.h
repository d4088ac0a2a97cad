// The job of `berth doctor --gpu`. It computes on its first CUDA device, through the driver alone.
#pragma once

namespace berth::cli {

// The word that starts it. It is no command of the manual.
inline constexpr const char* kCudaCheck = "cuda-check";

// Prints one line on what it saw, and gives 0 if CUDA and NVML both find the device that berth gave it.
int CudaCheckMain();

}  // namespace berth::cli
