#include "model/device.h"

#include <algorithm>

namespace berth::inline model {

std::optional<std::int64_t> DeviceCapacity::Consumed(std::optional<std::int64_t> asked) const {
  Total taken = asked ? std::max(*asked, least) : by_default.value_or(amount);
  if (asked && step > 0) taken = least + (taken - least + step - 1) / step * step;
  if (asked && !valid_values.empty()) {
    const auto valid = std::ranges::lower_bound(valid_values, *asked);
    if (valid == valid_values.end()) return std::nullopt;
    taken = *valid;
  }
  return taken <= std::min(amount, most) ? std::optional(Saturate(taken)) : std::nullopt;
}

std::string Device::Qualify(std::string_view name) const {
  return (name.find('/') == std::string_view::npos ? id.driver + "/" : "").append(name);
}

const std::string& Device::Text(std::string_view attribute) const {
  static const std::string kNone;
  const bool has_domain = attribute.find('/') != std::string_view::npos;
  const auto found = has_domain ? attributes.find(attribute) : attributes.find(Qualify(attribute));
  return found == attributes.end() ? kNone : found->second.text;
}

int DeviceSet::Find(const DeviceId& id) const {
  const auto found =
      std::ranges::partition_point(devices, [&](const NodeDevice& each) { return each.device->id < id; });
  return found != devices.end() && found->device->id == id ? static_cast<int>(found - devices.begin()) : -1;
}

std::string FormatCapacity(std::int64_t milli) {
  return milli % kMilli == 0 && milli >= kMilli << 20 ? FormatQuantity(kMemory, milli / kMilli)
                                                      : FormatQuantity(kCpu, milli);
}

std::string GpuResourceOfDriver(std::string_view driver) {
  constexpr std::string_view kPrefix = "gpu.";
  return driver.starts_with(kPrefix) ? std::string(driver.substr(kPrefix.size())) + "/gpu" : "";
}

}  // namespace berth::inline model
