// The CDI spec with which a container runtime gives containers their devices. NVIDIA's container toolkit generates it.
// That runs on another thread, since the toolkit queries every MIG instance.
#pragma once

#include <future>
#include <map>
#include <string>

#include "devices/nvidia/driver_files.h"

namespace berth::devices {

inline constexpr const char* kCdiKind = "berth.dev/gpu";

class CdiSpec {
 public:
  // Everything that determines a device's files. The UUID is not enough: it can be reused for another MIG instance.
  struct Device {
    int minor = 0;
    std::string instance;  // The MIG profile and start slice; empty for a whole card.
    unsigned gpu_instance = 0;
    unsigned compute_instance = 0;

    bool operator==(const Device&) const = default;
  };
  using Devices = std::map<std::string, Device>;  // By card or MIG instance UUID.

  // `files` must outlive this object.
  explicit CdiSpec(const DriverFiles& files) : files_(files) {}

  // Regenerates the spec if the healthy devices have changed, waiting at most `patience`. If that fails, the old spec
  // stays. It is an error if the spec lacks one of `needed` or, with `needed` empty, all of `devices`; but while a new
  // spec is being generated, it returns false instead.
  Result<bool> Update(const Devices& devices, const Strings& needed, Duration patience);
  [[nodiscard]] bool is_busy() const;

 private:
  void Collect(Duration until);
  // Writes the spec, and returns those of `devices` that it contains.
  [[nodiscard]] Result<Devices> Generate(const Devices& devices) const;
  [[nodiscard]] std::string path() const { return files_.Reach("/run/cdi/berth.json"); }

  const DriverFiles& files_;
  Devices described_;
  Devices coming_;
  bool had_unified_memory_ = false;
  Status last_;
  Duration retry_at_{};
  int misses_ = 0;  // Consecutive specs that lacked a device, which may have been removed and recreated meanwhile.
  std::future<std::pair<Result<Devices>, bool>> work_;  // The bool says whether /dev/nvidia-uvm existed.
};

}  // namespace berth::devices
