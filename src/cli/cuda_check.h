// The test job of `berth doctor --gpu`. It runs a kernel on its first CUDA device, using only the driver API.
#pragma once

namespace berth::cli {

// The hidden subcommand that runs the check. The manual does not list it.
inline constexpr const char* kCudaCheck = "cuda-check";

// Prints a one-line result, and returns 0 if both CUDA and NVML find the device that berth allocated.
int CudaCheckMain();

}  // namespace berth::cli
