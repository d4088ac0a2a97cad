#include "model/device_claim.h"

#include <algorithm>

namespace berth::inline model {

size_t DeviceRequest::FindFailingSelector(const Device& device) const {
  return std::ranges::find_if(selectors, [&](const auto& each) { return each->Matches(device) != true; }) -
         selectors.begin();
}

std::optional<std::vector<std::int64_t>> DeviceRequest::ConsumedOf(const Device& device) const {
  std::vector<std::int64_t> consumed;
  if (capacity.empty() && !device.is_shared) return consumed;
  Resources asked;
  for (const auto& [key, amount] : capacity) {
    if (!device.capacity.contains(device.Qualify(key))) return std::nullopt;
    asked[device.Qualify(key)] = amount;
  }
  for (const auto& [key, offered] : device.capacity) {
    const auto taken = offered.Consumed(asked.contains(key) ? std::optional(asked.at(key)) : std::nullopt);
    if (!taken) return std::nullopt;
    if (device.is_shared) consumed.push_back(*taken);
  }
  return consumed;
}

const Taint* DeviceRequest::FindTaint(const NodeDevice& device) const {
  const auto found = std::ranges::find_if(device.taints, [&](const Taint& taint) {
    return (taint.effect == "NoSchedule" || taint.effect == "NoExecute") && !Tolerates(tolerations, taint);
  });
  return found == device.taints.end() ? nullptr : &*found;
}

bool DeviceConstraint::Covers(const DeviceRequest& request) const {
  return requests.empty() || Contains(requests, request.name) ||
         Contains(requests, std::string_view(request.name).substr(0, request.name.find('/')));
}

HeldDevice HoldDevice(const DeviceRequest& request, const NodeDevice& device,
                      const std::vector<std::int64_t>& consumed) {
  const Device& facts = *device.device;
  HeldDevice held{.request = request.name, .id = facts.id, .admin_access = request.admin_access};
  if (request.admin_access) return held;
  // A share of a device is as large as the largest part that it takes of a capacity, and never free.
  std::int64_t part = consumed.empty() ? kNanoPerGpu : kNanoPerGpu / kMilli;
  auto amount = consumed.begin();
  for (auto each = facts.capacity.begin(); amount != consumed.end(); ++each, ++amount) {
    held.consumed[each->second.name] = *amount;
    part = std::max(part, Scale(*amount, kNanoPerGpu, std::max<std::int64_t>(each->second.amount, 1)));
  }
  held.nano_gpus = Scale(device.nano_gpus, std::min(part, kNanoPerGpu), kNanoPerGpu);
  held.resource = request.resource;
  const std::int64_t one = request.resource.empty() ? 0 : ToQuotaUnits(request.resource, kMilli);
  const bool is_by_size = request.resource == GpuResourceOfDriver(facts.id.driver);
  held.charge = is_by_size ? Scale(one, held.nano_gpus, kNanoPerGpu) : one;
  return held;
}

bool HeldClaim::HasDevicesOf(const HeldClaim& other) const {
  return std::ranges::is_permutation(devices, other.devices, [](const HeldDevice& a, const HeldDevice& b) {
    return std::tie(a.id, a.admin_access, a.consumed) == std::tie(b.id, b.admin_access, b.consumed);
  });
}

std::int64_t HeldClaim::CountNanoGpus() const {
  Total sum = 0;
  for (const HeldDevice& device : devices) sum += device.nano_gpus;
  return Saturate(sum);
}

std::int64_t HeldClaim::ChargeTo(std::string_view resource) const {
  Total sum = 0;
  for (const HeldDevice& device : devices) sum += device.resource == resource ? device.charge : 0;
  return Saturate(sum);
}

std::int64_t MilliGpusOf(const std::vector<HeldClaim>& claims) {
  Total sum = 0;
  for (const HeldClaim& claim : claims) sum += claim.CountNanoGpus();
  return FromQuotaUnits(kGpu, Saturate(sum));
}

}  // namespace berth::inline model
