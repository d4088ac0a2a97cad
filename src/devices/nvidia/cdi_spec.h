// The CDI spec by which a runtime gives containers their devices. NVIDIA's container toolkit writes it, on another
// thread, since that walks every MIG instance.
#pragma once

#include <future>
#include <map>
#include <string>

#include "devices/nvidia/driver_files.h"

namespace berth::devices {

inline constexpr const char* kCdiKind = "berth.dev/gpu";

class CdiSpec {
 public:
  // All that a device's files depend on. A UUID can come back for another instance.
  struct Device {
    int minor = 0;
    std::string instance;  // Its profile and start; empty for a whole card.
    unsigned gpu_instance = 0;
    unsigned compute_instance = 0;

    bool operator==(const Device&) const = default;
  };
  using Devices = std::map<std::string, Device>;  // By UUID.

  // `files` must outlive it.
  explicit CdiSpec(const DriverFiles& files) : files_(files) {}

  // Has the spec written anew if the sound devices have changed, and waits for that no longer than `patience`. Where
  // it fails, the old spec stays. Fails if that lacks one of `needed`; or, if none is named, all of `devices`. Gives
  // false in place of that while a new one is on its way.
  Result<bool> Update(const Devices& devices, const Strings& needed, Duration patience);
  [[nodiscard]] bool is_busy() const;

 private:
  void Collect(Duration until);
  // Gives those of `devices` that the spec has.
  [[nodiscard]] Result<Devices> Generate(const Devices& devices) const;
  [[nodiscard]] std::string path() const { return files_.Reach("/run/cdi/berth.json"); }

  const DriverFiles& files_;
  Devices described_;
  Devices coming_;
  bool had_unified_memory_ = false;
  Status last_;
  Duration retry_at_{};
  int misses_ = 0;  // Specs in a row that lacked a device, which may have been removed and cut again meanwhile.
  std::future<std::pair<Result<Devices>, bool>> work_;  // With whether the device of unified memory was there.
};

}  // namespace berth::devices
