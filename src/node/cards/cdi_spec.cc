#include "node/cards/cdi_spec.h"

#include <algorithm>

#include "base/event_loop.h"
#include "base/file.h"

namespace berth {
namespace {

constexpr const char* kUnifiedMemory = "/dev/nvidia-uvm";

}  // namespace

Status CdiSpec::Generate(const Devices& devices) const {
  Strings command{"nvidia-ctk",   "cdi", "generate", "--vendor=berth.dev", "--class=gpu", "--device-name-strategy=uuid",
                  "--format=json"};
  if (const std::string& root = files_.driver_root(); root != "/") {
    command.push_back("--driver-root=" + root);
    if (!IsFolder(files_.Reach(root + "/dev"))) command.emplace_back("--dev-root=/");
  }
  auto spec = files_.Run({command});
  if (!spec) {
    // One lost card fails it. From version 1.19 it can be told which devices to look at.
    for (const auto& [uuid, state] : devices) command.push_back("--device-id=" + uuid);
    if (auto narrowed = files_.Run({command})) spec = std::move(narrowed);
  }
  if (!spec) return Fail("the CDI spec cannot be written: {}", spec.error().message);
  BERTH_TRY(MakeFolder(files_.Reach("/run/cdi"), 0755));
  return ReplaceFile(path(), *spec);
}

Status CdiSpec::Update(const Devices& devices, const Strings& needed) {
  if (devices.empty()) return {};  // The toolkit refuses to describe none.
  const auto has_unified_memory = [&] { return PathExists(files_.Reach(kUnifiedMemory)); };
  const auto is_described = [&](const Devices::value_type& device) {
    return described_.contains(device.first) && described_.at(device.first) == device.second;
  };
  const bool is_current =
      std::ranges::all_of(devices, is_described) && had_unified_memory_ == has_unified_memory() && PathExists(path());
  if (is_current) return {};
  if (last_ || Uptime() >= retry_at_) {
    // CUDA needs it, and after a boot nothing may have made it yet.
    if (!has_unified_memory()) static_cast<void>(files_.Run({{"nvidia-modprobe", "-u", "-c=0"}}));
    had_unified_memory_ = has_unified_memory();
    last_ = Generate(devices);
    retry_at_ = Uptime() + Seconds(10);
    if (last_) described_ = devices;
  }
  if (last_) return {};
  // An earlier process may have left one, which still holds for whole cards.
  const std::string text = ReadFile(path()).value_or("");
  const auto is_covered = [&](const Devices::value_type& device) {
    return text.find(device.first) != std::string::npos && (is_described(device) || device.first.starts_with("GPU-"));
  };
  const auto is_missing = [&](const std::string& uuid) {
    return !devices.contains(uuid) || !is_covered(*devices.find(uuid));
  };
  return (needed.empty() ? std::ranges::none_of(devices, is_covered) : std::ranges::any_of(needed, is_missing))
             ? last_
             : Status();
}

}  // namespace berth
