// Finds and runs NVIDIA's libraries and programs on this machine, also from a privileged container with hostPID.
#pragma once

#include <string>

#include "base/process.h"
#include "base/result.h"

namespace berth::devices {

inline constexpr const char* kCudaLibrary = "libcuda.so.1";

class DriverFiles {
 public:
  // `host_root` is where the host's / is mounted; empty outside a container. `driver_root` is a folder of the host.
  DriverFiles(std::string host_root, const std::string& driver_root);

  // The paths of the NVML and CUDA libraries, for dlopen().
  [[nodiscard]] const std::string& library() const { return library_; }
  [[nodiscard]] const std::string& cuda_library() const { return cuda_library_; }
  [[nodiscard]] const std::string& driver_root() const { return driver_root_; }
  [[nodiscard]] bool is_in_container() const { return !host_root_.empty(); }
  // Translates a host path to the path under which this process sees it.
  [[nodiscard]] std::string Reach(const std::string& path) const { return host_root_ + path; }

  // Runs one of the driver's or the toolkit's programs, on the host.
  [[nodiscard]] Result<std::string> Run(Invocation invocation) const;
  // Like Run(), for a program that starts a daemon, which outlives berth's container. When started from a container,
  // the daemon gets the host directory `shared_memory` as its /dev/shm.
  [[nodiscard]] Status RunDaemon(Invocation invocation, const std::string& shared_memory) const;

 private:
  [[nodiscard]] Result<std::string> Find(const std::string& program) const;
  [[nodiscard]] Result<std::string> LinkLibraries() const;

  std::string host_root_;
  std::string driver_root_ = "/";
  std::string library_;
  std::string cuda_library_ = kCudaLibrary;
  std::string library_folder_;  // The driver's library directory on the host; empty if the host's loader finds it.
};

}  // namespace berth::devices
