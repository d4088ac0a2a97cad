#include "devices/nvidia/cdi_spec.h"

#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>

#include "base/background.h"
#include "base/file.h"
#include "devices/nvidia/device_files.h"
#include "document/json.h"

namespace berth::devices {
namespace {

constexpr const char* kUnifiedMemory = "/dev/nvidia-uvm";

// Under WSL2 a spec has only the device "all".
std::string NameOf(const std::string& uuid, const CdiSpec::Device& device) { return device.minor < 0 ? "all" : uuid; }

// Debian 12's podman reads CDI versions only up to 0.5.0, and Ubuntu 24.04's up to 0.6.0. CUDA does not need the newer
// features that the toolkit uses: the group IDs for /dev/dri's files, and annotations.
void LowerVersion(Value& spec) {
  const auto strip = [](Value& part) {
    part.Erase("annotations");
    if (part["containerEdits"].is_map()) part.At("containerEdits").Erase("additionalGids");
  };
  spec.At("cdiVersion") = "0.5.0";
  strip(spec);
  std::ranges::for_each(spec.At("devices").items(), strip);
}

// The toolkit omits, with only a warning, device files missing from the driver container's /dev. Those of MIG instances
// created from the host are always missing, so this adds them. A runtime needs only their device numbers.
void AddCapabilities(Value& entry, const CdiSpec::Device& device, const std::vector<MigCapability>& capabilities) {
  for (const MigCapability& capability : capabilities) {
    const auto is_it = [&](const Value& node) { return node["path"].text() == capability.path(); };
    if (!capability.IsOfInstance(device.minor, device.gpu_instance, device.compute_instance) ||
        std::ranges::any_of(entry["containerEdits"]["deviceNodes"].items(), is_it))
      continue;
    entry.At("containerEdits")
        .At("deviceNodes")
        .Append(Value::Map({{"path", capability.path()},
                            {"type", "c"},
                            {"major", major(capability.device)},
                            {"minor", minor(capability.device)},
                            {"fileMode", 0444}}));
  }
}

}  // namespace

Result<CdiSpec::Devices> CdiSpec::Generate(const Devices& devices) const {
  if (geteuid() != 0) return Fail("only root can write a CDI spec; run berth as root");
  Invocation generate{.command = {"nvidia-ctk", "cdi", "generate", "--vendor=berth.dev", "--class=gpu",
                                  "--device-name-strategy=uuid", "--format=json"},
                      .timeout = Seconds(120)};
  if (const std::string& root = files_.driver_root(); root != "/") {
    generate.command.push_back("--driver-root=" + root);
    if (!IsFolder(files_.Reach(root + "/dev"))) generate.command.emplace_back("--dev-root=/");
  }
  auto text = files_.Run(generate);
  if (!text) {
    // One lost card makes nvidia-ctk fail. From version 1.19 it can be told which devices to look at.
    for (const auto& [uuid, device] : devices) generate.command.push_back("--device-id=" + uuid);
    if (auto narrowed = files_.Run(generate)) text = std::move(narrowed);
  }
  if (!text) return Fail("the CDI spec cannot be written: {}", text.error().message);
  Value spec = ParseJson(*text).value_or(Value());
  if (!spec["devices"].is_list()) return Fail("the CDI spec cannot be written: nvidia-ctk has described no device");
  LowerVersion(spec);
  const std::vector<MigCapability> capabilities = ReadMigCapabilities(files_);
  Devices described;
  for (Value& entry : spec.At("devices").items()) {
    for (const auto& [uuid, device] : devices) {
      if (entry["name"].text() != NameOf(uuid, device)) continue;
      described[uuid] = device;
      if (!device.instance.empty()) AddCapabilities(entry, device, capabilities);
    }
  }
  BERTH_TRY(MakeFolder(files_.Reach("/run/cdi"), 0755));
  BERTH_TRY(ReplaceFile(path(), ToJson(spec)));
  return described;
}

bool CdiSpec::is_busy() const { return work_.valid() && !HasResult(work_); }

void CdiSpec::Collect(Duration until) {
  if (!HasResult(work_, until)) return;
  constexpr int kMaxMisses = 3;
  auto [described, has_unified_memory] = work_.get();
  had_unified_memory_ = has_unified_memory;
  retry_at_ = Uptime() + Seconds(described ? 60 : 10);
  if (!described) {
    last_ = tl::unexpected(described.error());
    return;
  }
  described_ = std::move(*described);
  misses_ = described_ == coming_ ? 0 : misses_ + 1;
  last_ = misses_ < kMaxMisses
              ? Status()
              : Fail("nvidia-ctk leaves a device out of the CDI spec; upgrade NVIDIA's container toolkit");
}

Result<bool> CdiSpec::Update(const Devices& devices, const Strings& needed, Duration patience) {
  if (devices.empty()) return true;  // The toolkit refuses to write a spec without devices.
  Collect({});
  const auto has_unified_memory = [this] { return PathExists(files_.Reach(kUnifiedMemory)); };
  const auto is_described = [&](const Devices::value_type& device) {
    return described_.contains(device.first) && described_.at(device.first) == device.second;
  };
  const auto is_current = [&] {
    return std::ranges::all_of(devices, is_described) && had_unified_memory_ == has_unified_memory() &&
           PathExists(path());
  };
  if (!is_current() && !work_.valid() && (last_ || Uptime() >= retry_at_ || (misses_ > 0 && devices != coming_))) {
    if (devices != coming_ && std::exchange(misses_, 0) > 0) last_ = {};
    coming_ = devices;
    work_ = std::async(std::launch::async, [=, this] {
      // CUDA needs /dev/nvidia-uvm, which may not have been created yet after a boot.
      if (!has_unified_memory()) static_cast<void>(files_.Run({{"nvidia-modprobe", "-u", "-c=0"}}));
      const bool has_it = has_unified_memory();
      return std::pair(Generate(devices), has_it);
    });
    Collect(Uptime() + patience);
  }
  if (is_current()) return true;
  // An earlier process may have left a spec. It is still valid for whole cards if no new one can be generated.
  const std::string text = ReadFile(path()).value_or("");
  const auto is_covered = [&](const Devices::value_type& device) {
    return text.find(NameOf(device.first, device.second)) != std::string::npos &&
           (is_described(device) || (!last_ && device.second.instance.empty()));
  };
  const auto is_missing = [&](const std::string& uuid) {
    return !devices.contains(uuid) || !is_covered(*devices.find(uuid));
  };
  if (needed.empty() ? std::ranges::any_of(devices, is_covered) : std::ranges::none_of(needed, is_missing)) return true;
  return last_.map([] { return false; });
}

}  // namespace berth::devices
